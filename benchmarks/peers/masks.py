"""The two published mask networks, each under cross-entropy."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, max_pool2d, max_unpool2d

from benchmarks.peers.parts import Learner, Residual, pictures, vgg_layers


class Segmenter(Learner):
    def __init__(self, channels: int, size: int, count: int) -> None:
        super().__init__()
        self.images, self.truth = pictures(count, channels, size), torch.randint(2, (count, size, size))

    def step(self) -> None:
        self.descend({self: cross_entropy(self(self.images), self.truth)})


class DeepGrabCut(Segmenter):
    def __init__(self, size: int, batch: int) -> None:
        super().__init__(4, size, batch)
        self.encoder, self.code = (
            nn.ModuleList([nn.Conv2d(4, 64, 3, padding=1), *vgg_layers()[1:]]),
            nn.Conv2d(512, 512, 1),
        )
        widths = (512, 512, 256, 128, 64, 64)
        self.decoder = nn.ModuleList(nn.Conv2d(a, b, 5, padding=2) for a, b in pairwise(widths))
        self.logits = nn.Conv2d(64, 2, 5, padding=2)
        self.trains(self)

    def forward(self, x: Tensor) -> Tensor:
        switches = []
        for layer in self.encoder:
            if isinstance(layer, nn.MaxPool2d):
                x, places = max_pool2d(x, 2, return_indices=True)
                switches.append(places)
            else:
                x = layer(x)
        x = self.code(x).relu_()
        for conv in self.decoder:
            x = conv(max_unpool2d(x, switches.pop(), 2)).relu_()
        return self.logits(x)


def _normed(inputs: int, outputs: int, kernel: int) -> list[nn.Module]:
    return [nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2), nn.InstanceNorm2d(outputs, affine=True)]


class Cosegmentation(Segmenter):
    def __init__(self, size: int, batch: int) -> None:
        super().__init__(3, size, 2 * batch)
        self.encoder, self.decoder = nn.Sequential(*vgg_layers()), nn.Sequential()
        self.attention = nn.Sequential(nn.Linear(512, 4096), nn.Tanh(), nn.Linear(4096, 512), nn.Sigmoid())
        for _ in range(2):
            self.decoder.extend([Residual(*_normed(512, 512, 3), nn.ReLU(), *_normed(512, 512, 3)), nn.ReLU()])
        for width in (512, 256, 128, 64, 32):
            self.decoder.extend([nn.Upsample(scale_factor=2), *_normed(width, width // 2, 5), nn.ReLU()])
        self.decoder.append(nn.Conv2d(16, 2, 7, padding=3))
        self.trains(self)

    def forward(self, pairs: Tensor) -> Tensor:
        features = self.encoder(pairs)
        weights = self.attention(features.mean((2, 3))).roll(len(pairs) // 2, 0)
        return self.decoder(features * weights[..., None, None])
