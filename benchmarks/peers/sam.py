"""Segment Anything (Kirillov et al., 2023), prompted with boxes or points."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from transformers import SamModel, SamProcessor

from benchmarks.scoring import Boxed, clicked, masked
from data_prep.records import Box

_REPOSITORY = "facebook/sam-vit-base"


def segmenter() -> Callable[[np.ndarray, list[Box]], np.ndarray]:
    model, processor = SamModel.from_pretrained(_REPOSITORY).eval(), SamProcessor.from_pretrained(_REPOSITORY)

    @torch.inference_mode()
    def mask(photo: np.ndarray, boxes: list[Box]) -> np.ndarray:
        inputs = processor(photo, input_boxes=[list(map(list, boxes))], return_tensors="pt")
        logits = model(**inputs, multimask_output=False).pred_masks
        (found,) = processor.post_process_masks(logits, inputs["original_sizes"], inputs["reshaped_input_sizes"])
        return found[:, 0].any(dim=0).numpy()

    return mask


def masks(photos: Sequence[Boxed]) -> tuple[float, float]:
    return masked(segmenter(), photos, 1)


@torch.inference_mode()
def clicks(photos: Sequence[Any]) -> list[tuple[list[float], ...]]:
    """Of its three masks for a point, the one that it scores highest."""
    model, processor = SamModel.from_pretrained(_REPOSITORY).eval(), SamProcessor.from_pretrained(_REPOSITORY)

    def look(photo: np.ndarray) -> tuple[Any, torch.Tensor]:
        inputs = processor(photo, return_tensors="pt")
        return inputs, model.get_image_embeddings(inputs["pixel_values"])

    def mask(seen: tuple[Any, torch.Tensor], point: tuple[int, int]) -> np.ndarray:
        sizes = seen[0]["original_sizes"], seen[0]["reshaped_input_sizes"]
        scaled = torch.tensor(point) * (sizes[1] / sizes[0])[0].flip(0)
        output = model(image_embeddings=seen[1], input_points=scaled.float()[None, None, None])
        return processor.post_process_masks(output.pred_masks, *sizes)[0][0, output.iou_scores.argmax()].numpy()

    return [clicked(look, mask, *photo) for photo in photos]
