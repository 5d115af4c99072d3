"""KID with timm's Inception-v3, in channels-last, which is the quicker layout on a CPU."""

import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import timm
import torch
from PIL import Image
from torch.nn import functional

_BATCH = 16


@torch.inference_mode()
def kid(real: Sequence[Path], fake: Sequence[Path]) -> tuple[float, float]:
    """Seconds, and the score."""
    model = timm.create_model("inception_v3.tv_in1k", pretrained=True, num_classes=0)
    model = model.eval().to(memory_format=torch.channels_last)

    def features(paths: Sequence[Path]) -> torch.Tensor:
        batches = (torch.cat(list(map(_read, paths[n : n + _BATCH]))) for n in range(0, len(paths), _BATCH))
        return torch.cat([model(batch.contiguous(memory_format=torch.channels_last)) for batch in batches]).double()

    features(fake[:_BATCH])
    started = time.perf_counter()
    x, y = features(real), features(fake)
    xx, yy, xy = ((a @ b.T / a.shape[1] + 1) ** 3 for a, b in ((x, x), (y, y), (x, y)))
    score = sum((k.sum() - k.trace()) / (k.numel() - len(k)) for k in (xx, yy)) - 2 * xy.mean()
    return time.perf_counter() - started, float(score)


def _read(path: Path) -> torch.Tensor:
    pixels = torch.from_numpy(np.array(Image.open(path).convert("RGB"))).permute(2, 0, 1)[None].float()
    return functional.interpolate(pixels, (299, 299), mode="bicubic", antialias=True).clamp(0, 255) / 127.5 - 1
