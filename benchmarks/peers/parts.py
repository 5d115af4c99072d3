"""What the baselines' training steps share. Weights and pictures are random, as only the time counts."""

import torch
from torch import Tensor, nn
from torchvision.models import vgg16


class Learner(nn.Module):
    """`step` trains each of `optimizers` once."""

    optimizers: dict[nn.Module, torch.optim.Optimizer]

    def trains(self, *networks: nn.Module) -> None:
        self.optimizers = {network: torch.optim.Adam(network.parameters(), 1e-5, fused=True) for network in networks}

    def descend(self, losses: dict[nn.Module, Tensor]) -> None:
        """Each network descends its own loss. They share one forward pass, as in our steps."""
        with torch.autocast("cpu", enabled=False):
            for network, loss in losses.items():
                self.optimizers[network].zero_grad()
                loss.backward(inputs=list(network.parameters()), retain_graph=True)
            for network in losses:
                self.optimizers[network].step()
        torch.clear_autocast_cache()

    def step(self) -> None:
        raise NotImplementedError


def pictures(count: int, channels: int, size: int) -> nn.Buffer:
    return nn.Buffer(2 * torch.rand(count, channels, size, size) - 1)


def vgg_layers() -> list[nn.Module]:
    return list(vgg16().features)


class Residual(nn.Sequential):
    def forward(self, x: Tensor) -> Tensor:
        return x + super().forward(x)
