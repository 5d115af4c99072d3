"""Segment Anything (Kirillov et al., 2023), prompted with boxes."""

from collections.abc import Sequence

import numpy as np
import torch
from transformers import SamModel, SamProcessor

from benchmarks.scoring import Boxed, masked
from data_prep.records import Box

_REPOSITORY = "facebook/sam-vit-base"


def masks(photos: Sequence[Boxed]) -> tuple[float, float]:
    model, processor = SamModel.from_pretrained(_REPOSITORY).eval(), SamProcessor.from_pretrained(_REPOSITORY)

    @torch.inference_mode()
    def mask(photo: np.ndarray, boxes: list[Box]) -> np.ndarray:
        inputs = processor(photo, input_boxes=[list(map(list, boxes))], return_tensors="pt")
        logits = model(**inputs, multimask_output=False).pred_masks
        (found,) = processor.post_process_masks(logits, inputs["original_sizes"], inputs["reshaped_input_sizes"])
        return found[:, 0].any(dim=0).numpy()

    return masked(mask, photos, 1)
