"""Operations on images and masks inside a graph: crops, resizing, compositing and morphology."""
