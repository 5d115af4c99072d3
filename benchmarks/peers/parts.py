"""What the baselines' training steps share. Weights and pictures are random, as only the time counts."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn
from torchvision.models import vgg16


class Learner(nn.Module):
    """`step` trains each of `optimizers` once, each from a forward pass of its own, as published code does."""

    optimizers: dict[nn.Module, torch.optim.Optimizer]

    def trains(self, *networks: nn.Module) -> None:
        self.optimizers = {network: torch.optim.Adam(network.parameters(), 1e-5) for network in networks}

    def descend(self, network: nn.Module, loss: Tensor) -> None:
        self.optimizers[network].zero_grad()
        with torch.autocast("cpu", enabled=False):
            loss.backward()
            self.optimizers[network].step()
        torch.clear_autocast_cache()

    def step(self) -> None:
        raise NotImplementedError


@contextmanager
def frozen(*networks: nn.Module) -> Iterator[None]:
    """Gradients pass through them, but none is computed for their weights."""
    for network in networks:
        network.requires_grad_(False)
    yield
    for network in networks:
        network.requires_grad_(True)


def pictures(count: int, channels: int, size: int) -> nn.Buffer:
    return nn.Buffer(2 * torch.rand(count, channels, size, size) - 1)


def vgg_layers() -> list[nn.Module]:
    return list(vgg16().features)


class Residual(nn.Sequential):
    def forward(self, x: Tensor) -> Tensor:
        return x + super().forward(x)
