"""Shetty, Fritz and Schiele's networks and losses, for two classes."""

from collections.abc import Callable
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from benchmarks.peers.parts import Learner, Residual, pictures, vgg_layers

_CLASSES = 2
_VGG_TAPS, _VGG_LATE_POOLS, _RELU5_1 = (3, 8, 15, 22, 29), (16, 23), 25


def _leaky(*layers: nn.Module) -> nn.Sequential:
    return nn.Sequential(*layers, nn.LeakyReLU(0.1, inplace=True))


def _normed(inputs: int, outputs: int, kernel: int = 3, stride: int = 1, dilation: int = 1) -> nn.Module:
    conv = nn.Conv2d(inputs, outputs, kernel, stride, dilation * ((kernel - 1) // 2), dilation, bias=False)
    return _leaky(conv, nn.InstanceNorm2d(outputs, affine=True))


def _block(width: int, dilation: int = 1) -> nn.Module:
    return Residual(*(_normed(width, width, dilation=dilation) for _ in range(2)))


class Masker(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        stages = (
            nn.Sequential(_leaky(nn.Conv2d(a + 3, b, 3, 1, 1)), _block(b)) for a, b in pairwise((512, 512, 256, 128))
        )
        self.stages = nn.ModuleList([*stages, nn.Conv2d(128 + 3, _CLASSES + 1, 7, 1, 3)])

    def forward(self, x: Tensor, image: Tensor) -> Tensor:
        """The mask of the first class."""
        small = functional.adaptive_avg_pool2d(image, x.shape[2:])
        for stage in self.stages:
            x = stage(torch.cat([x, small], 1))
        return torch.sigmoid(2 * x[:, :1])


class ShapeCritic(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.convs = nn.Sequential(*(_leaky(nn.Conv2d(a, b, 4, 2, 1)) for a, b in pairwise((1, 64, 128, 256, 512))))
        self.score, self.embed = nn.Conv2d(512, 1, 3, 1, 1, bias=False), nn.Embedding(_CLASSES + 1, 512)

    def forward(self, masks: Tensor) -> Tensor:
        x = self.convs(masks)
        return self.score(x).mean((1, 2, 3)) + functional.normalize(x.mean((2, 3))) @ self.embed.weight[0]


def _inpainter() -> nn.Module:
    widths = (64, 128, 256, 512)
    down = [_normed(4, 64, 7), *(_normed(a, b, 4, 2) for a, b in pairwise(widths))]
    up = (nn.Sequential(nn.Upsample(scale_factor=2, mode="bilinear"), _normed(a, b)) for a, b in pairwise(widths[::-1]))
    blocks = (_block(512, dilation) for dilation in (1, 1, 1, 2, 4, 8))
    return nn.Sequential(*down, *blocks, *up, nn.Conv2d(64, 3, 7, 1, 3, bias=False), nn.Tanh())


def _realism_critic() -> nn.Module:
    layers = zip(pairwise((3, 64, 64, 128, 256, 512, 512, 512)), (1, 2, 2, 2, 1, 1, 1), strict=True)
    convs = (_leaky(nn.Conv2d(a, b, 3, stride, 1)) for (a, b), stride in layers)
    return nn.Sequential(*convs, nn.Conv2d(512, 1, 3, 1, 1, bias=False))


def _classifier() -> nn.Module:
    convs = (_leaky(nn.Conv2d(512, 512, 3, 1, 1, bias=False), nn.BatchNorm2d(512)) for _ in range(2))
    return nn.Sequential(*convs, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(512, _CLASSES, bias=False))


def _penalty(critic: Callable[[Tensor], Tensor], real: Tensor, fake: Tensor) -> Tensor:
    between = (fake + torch.rand(len(real), 1, 1, 1) * (real - fake)).requires_grad_()
    (slopes,) = torch.autograd.grad(critic(between).sum(), between, create_graph=True)
    return (slopes.flatten(1).norm(dim=1) - 1).square().mean()


def _gram(features: Tensor) -> Tensor:
    rows = features.flatten(2)
    return rows @ rows.transpose(1, 2) / rows[0].numel()


class Remover(Learner):
    def __init__(self, size: int, batch: int) -> None:
        super().__init__()
        self.vgg = nn.Sequential(*vgg_layers()[: _VGG_TAPS[-1] + 1]).requires_grad_(False)
        self.describe = self.vgg[: _RELU5_1 + 1]
        self.describe_finely = nn.Sequential(
            *(layer for n, layer in enumerate(self.describe) if n not in _VGG_LATE_POOLS)
        )
        self.masker, self.classifier, self.shape_critic = Masker(), _classifier(), ShapeCritic()
        self.inpainter, self.realism_critic = _inpainter(), _realism_critic()
        self.image, self.labels = pictures(batch, 3, size), torch.rand(batch, _CLASSES)
        self.boxes, self.prior = (nn.Buffer(pictures(batch, 1, side).gt(0).float()) for side in (size, size // 4))
        self.trains(self.masker, self.classifier, self.shape_critic, self.inpainter, self.realism_critic)

    def step(self) -> None:
        self._mask_turn()
        self._paint_turn()

    def _filled(self, mask: Tensor) -> Tensor:
        hole = functional.interpolate(mask, self.image.shape[2:], mode="bilinear")
        kept = (1 - hole) * self.image
        return kept + hole * self.inpainter(torch.cat([kept, hole], 1))

    def _mask_turn(self) -> None:
        with torch.no_grad():
            shown = self.describe(self.image), self.describe(self._filled(self.boxes))
        entropy = sum(functional.binary_cross_entropy_with_logits(self.classifier(x), self.labels) for x in shown)
        entropy = entropy + 0.005 * sum(weight.square().sum() for weight in self.classifier.parameters())

        mask, critic = self.masker(self.describe_finely(self.image), self.image), self.shape_critic
        score = critic(mask).mean()
        judged = 10 * _penalty(critic, self.prior, mask.detach()) - critic(self.prior).mean() + score
        belief = functional.softplus(self.classifier(self.describe(self._filled(mask)))[:, 0]).mean()
        size = (mask - 0.1).relu().mean((1, 2, 3)).exp().mean()
        self.descend({self.classifier: entropy, critic: judged, self.masker: belief - 0.1 * score + 4 * size})

    def _paint_turn(self) -> None:
        image, critic = self.image, self.realism_critic
        with torch.no_grad():
            found = self.masker(self.describe_finely(image), image).ge(0.3).float()
        fills = [self._filled(hole) for hole in (self.boxes, found)]
        judged = (critic(image) - 1).square().mean() + 10 * _penalty(critic, image, fills[1].detach())
        total = 150 * functional.l1_loss(fills[0], image)
        for count, (filled, hole) in enumerate(zip(fills, (self.boxes, found), strict=True), start=1):
            scores, grey = critic(filled), filled.sum(1)
            judged = judged + (scores - 1 + 2 * functional.adaptive_max_pool2d(hole, scores.shape[2:])).square().mean()
            variation = (grey[:, :-1, 1:] + grey[:, 1:, :-1] - 2 * grey[:, :-1, :-1]).abs().mean()
            total = total + count * (scores - 1).square().mean() + variation
        ours, theirs = fills[0], image
        for number, layer in enumerate(self.vgg):
            ours, theirs = layer(ours), layer(theirs)
            if number in _VGG_TAPS:
                total = total + (functional.normalize(ours) - functional.normalize(theirs)).square().sum(1).mean()
            if number in _VGG_TAPS[3:]:
                total = total + 120 * functional.l1_loss(_gram(ours), _gram(theirs))
        self.descend({critic: judged, self.inpainter: total})
