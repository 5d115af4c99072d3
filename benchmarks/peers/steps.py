"""One training step of a `paper` preset in eager PyTorch."""

import torch

from benchmarks.measure import warm_seconds
from benchmarks.peers.masks import Cosegmentation, DeepGrabCut
from benchmarks.peers.remover import Remover
from benchmarks.peers.translator import Translator

_LEARNERS = {"translate": Translator, "remove": Remover, "grabcut": DeepGrabCut, "coseg": Cosegmentation}


def step_seconds(task: str, size: int, batch: int, autocast: bool) -> tuple[float, int]:
    """And the number of trained parameters."""
    torch.set_flush_denormal(True)  # as TensorFlow does
    learner = _LEARNERS[task](size, batch).to(memory_format=torch.channels_last)
    with torch.autocast("cpu", torch.bfloat16, enabled=autocast):
        spent = warm_seconds(learner.step)
    return spent, sum(weight.numel() for network in learner.optimizers for weight in network.parameters())
