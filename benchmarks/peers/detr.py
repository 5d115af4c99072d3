"""DETR (Carion et al., 2020), trained on all of COCO's train photos."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
from tqdm import tqdm
from transformers import DetrForObjectDetection, DetrImageProcessor

from data_prep.images import read_photo
from data_prep.records import Box

_REPOSITORY, _LEAST_SCORE = "facebook/detr-resnet-50", 0.7
_SIZE = {"shortest_edge": 480, "longest_edge": 800}  # the smallest that it was trained at; the photos are smaller


def detector() -> Callable[[np.ndarray], list[tuple[str, float, Box]]]:
    model = DetrForObjectDetection.from_pretrained(_REPOSITORY).eval()
    processor = DetrImageProcessor.from_pretrained(_REPOSITORY, size=_SIZE)

    @torch.inference_mode()
    def objects(photo: np.ndarray) -> list[tuple[str, float, Box]]:
        output = model(**processor(photo, return_tensors="pt"))
        (result,) = processor.post_process_object_detection(output, _LEAST_SCORE, [photo.shape[:2]])
        rows = zip(*(result[key].tolist() for key in ("labels", "scores", "boxes")), strict=True)
        return [(model.config.id2label[label], score, tuple(box)) for label, score, box in rows]

    return objects


def detect(photos: Sequence[Path]) -> list[list[tuple[str, float, Box]]]:
    objects = detector()
    return [objects(read_photo(path).pixels) for path in tqdm(photos, "Detecting", unit="photo", mininterval=5)]
