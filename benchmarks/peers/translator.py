"""Gokaslan's networks and losses."""

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, l1_loss, mse_loss

from benchmarks.peers.parts import Learner, Residual, pictures


def _normed(conv: nn.Module, width: int, slope: float = 0) -> list[nn.Module]:
    return [conv, nn.InstanceNorm2d(width), nn.LeakyReLU(slope, inplace=True)]


def _mirrored(inputs: int, outputs: int, kernel: int) -> nn.Module:
    return nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, padding_mode="reflect")


class Generator(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.encoders, self.decoders = nn.ModuleList(), nn.ModuleList()
        for channels in (3, 1):
            down = [part for w in (64, 128) for part in _normed(nn.Conv2d(w, 2 * w, 3, 2, 1), 2 * w)]
            blocks = [
                Residual(*_normed(_mirrored(256, 256, 3), 256), _mirrored(256, 256, 3), nn.InstanceNorm2d(256))
                for _ in range(9)
            ]
            up = [part for a, b in ((512, 128), (128, 64)) for part in _normed(nn.ConvTranspose2d(a, b, 3, 2, 1, 1), b)]
            self.encoders.append(nn.Sequential(*_normed(_mirrored(channels, 64, 7), 64), *down, *blocks))
            self.decoders.append(nn.Sequential(*up, _mirrored(64, channels, 7), nn.Tanh()))

    def forward(self, image: Tensor, mask: Tensor, outputs: slice = slice(2)) -> list[Tensor]:
        code = torch.cat([encode(x) for encode, x in zip(self.encoders, (image, mask), strict=True)], 1)
        return [decode(code) for decode in self.decoders[outputs]]


class Discriminator(nn.Module):
    def __init__(self, scale: int) -> None:
        super().__init__()
        self.scale = scale
        self.encoders = nn.ModuleList(
            nn.Sequential(
                nn.Sequential(nn.Conv2d(channels, 64, 4, 2, 1), nn.LeakyReLU(0.2, inplace=True)),
                *(nn.Sequential(*_normed(nn.Conv2d(w, 2 * w, 4, 2, 1), 2 * w, 0.2)) for w in (64, 128)),
            )
            for channels in (3, 1)
        )
        self.head = nn.Sequential(nn.ZeroPad2d((1, 2, 1, 2)), *_normed(nn.Conv2d(512, 512, 4), 512, 0.2))
        self.score = nn.Sequential(nn.ZeroPad2d((1, 2, 1, 2)), nn.Conv2d(512, 1, 4))

    def forward(self, image: Tensor, mask: Tensor) -> tuple[list[Tensor], Tensor]:
        streams, hidden = [avg_pool2d(x, self.scale) for x in (image, mask)], []
        for layers in zip(*self.encoders, strict=True):
            streams = [layer(x) for layer, x in zip(layers, streams, strict=True)]
            hidden.append(torch.cat(streams, 1))
        hidden.append(self.head(hidden[-1]))
        return hidden, self.score(hidden[-1])


def _relativistic(favoured: Tensor, other: Tensor) -> Tensor:
    return ((favoured - other.mean() - 1).square().mean() + (other - favoured.mean() + 1).square().mean()) / 2


class Translator(Learner):
    def __init__(self, size: int, batch: int) -> None:
        super().__init__()
        self.generators = nn.ModuleList(Generator() for _ in range(2))
        self.discriminators = nn.ModuleList(nn.ModuleList(map(Discriminator, (1, 2, 4))) for _ in range(2))
        self.images, self.masks = pictures(2 * batch, 3, size), pictures(2 * batch, 1, size)
        self.averages: dict[tuple[nn.Module, int], Tensor] = {}
        self.trains(self.generators, self.discriminators)

    def step(self) -> None:
        reals = list(zip(self.images.chunk(2), self.masks.chunk(2), strict=True))
        pulled, judged = zip(*(self._losses(to, reals[1 - to], reals[to]) for to in (0, 1)), strict=True)
        self.descend({self.generators: sum(pulled), self.discriminators: sum(judged)})

    def _losses(self, to: int, source: tuple[Tensor, ...], real: tuple[Tensor, ...]) -> tuple[Tensor, Tensor]:
        """One direction's: the generators', and the discriminators'."""
        fake = self.generators[to](*source)
        (cycled_mask,), kept = self.generators[1 - to](*fake, slice(1, 2)), self.generators[to](*real)
        context = ((torch.maximum(source[1], fake[1]) < 0) * (source[0] - fake[0]).abs()).mean()
        total = 10 * (l1_loss(cycled_mask, source[1]) + sum(map(l1_loss, kept, real, strict=True)) + context)
        judged = []
        for judge in self.discriminators[to]:
            (real_hidden, real_scores), (fake_hidden, fake_scores) = judge(*real), judge(*fake)
            judged.append(_relativistic(real_scores, fake_scores))
            total = total + _relativistic(fake_scores, real_scores) / 3
            for depth, (ours, theirs) in enumerate(zip(fake_hidden, real_hidden, strict=True)):
                mean = theirs.detach().float().mean(0)
                self.averages[judge, depth] = self.averages.get((judge, depth), mean).lerp(mean, 0.01)
                total = total + 10 * mse_loss(ours.mean(0), self.averages[judge, depth]) / 3
        return total, sum(judged)
