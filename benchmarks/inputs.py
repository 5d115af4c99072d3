"""What the benchmarks work on: real photos if there are any, and else the demo set."""

import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import skimage.data

import train_tf
from data_prep import demo
from data_prep.geometry import resize_area
from data_prep.images import Photo, photo_size, read_photo, write_photo
from data_prep.masks import write_mask
from data_prep.readers import read_dataset
from data_prep.records import Dataset, Record, in_hash_order

SMALL, LARGE = (480, 640), (3000, 4000)
Example = tuple[np.ndarray, np.ndarray]
"""A photo, and a boolean mask of what to edit in it."""


@dataclass(frozen=True)
class Inputs:
    """`data` holds the folders `coco`, with some masks, and `giraffe-sheep`. `work` is emptied afterwards."""

    data: Path | None
    work: Path
    run: Path | None = None

    @cached_property
    def masked(self) -> Dataset:
        return read_dataset(self.data / "coco" if self.data else demo.DEMO)

    @property
    def pair(self) -> tuple[str, ...]:
        return ("giraffe", "sheep") if self.data else demo.CLASSES

    @property
    def translation(self) -> list[str]:
        """The flags of the default translation run."""
        data = self.data / "giraffe-sheep" if self.data else demo.demo_folder()
        return ["--task", "translate", "--data", str(data), "--source", self.pair[0], "--target", self.pair[1]]

    @cached_property
    def translator(self) -> Path:
        """The run that was given, or one of the default recipe that has just learned to draw a shape."""
        return self.run or self.train("translator", *self.translation, "--steps", "30")

    def train(self, name: str, *flags: str) -> Path:
        command = [sys.executable, train_tf.__file__, *flags, "--run", str(self.work / name)]
        subprocess.run(command, check=True, stdout=sys.stderr)
        return self.work / name

    def outlined(self, name: str) -> list[Record]:
        return [record for record in in_hash_order(self.masked.select("val", name)) if record.has_masks(name)]

    def examples(self, name: str, count: int) -> list[Example]:
        if name == "person" and not self.data:  # the demo set has no people
            people = skimage.data.astronaut(), np.dstack([skimage.data.camera()] * 3)
            return list(islice(cycle((photo, np.pad(np.ones((256, 256), bool), 128)) for photo in people), count))
        photos = ((read_photo(record.path).pixels, record) for record in self.outlined(name))
        return list(islice(cycle((photo, r.mask(name, *photo.shape[:2]) == 1) for photo, r in photos), count))

    def crowd(self, rows: int, columns: int) -> np.ndarray:
        """A large photo of as many others, each with one person who is not tiny."""
        alone = [r for r in self.outlined("person") if len(r.objects("person")) == 1] if self.data else []
        photos = [read_photo(r.path).pixels for r in alone if r.mask("person", *photo_size(r.path)).mean() > 0.05]
        size = LARGE[0] // rows, LARGE[1] // columns
        tiles = cycle([resize_area(photo, *size) for photo in photos or [skimage.data.astronaut()]])
        return np.vstack([np.hstack(list(islice(tiles, columns))) for _ in range(rows)])

    def folder(self, name: str, examples: Sequence[Example], size: tuple[int, int]) -> Path:
        """With `photos` and `masks` of that size in it. The photos get a camera's grain, which PNG is slow to write."""
        rng, folder = np.random.default_rng(0), self.work / f"{name}-{size[0]}"
        for number, (photo, mask) in enumerate(() if folder.exists() else examples):
            grainy = resize_area(photo, *size) + 3 * rng.standard_normal((*size, 3), np.float32)
            write_photo(folder / "photos" / f"{number:03d}.jpg", Photo(grainy.clip(0, 255).astype(np.uint8)))
            write_mask(folder / "masks" / f"{number:03d}.png", resize_area(255 * mask.astype(np.uint8), *size) > 127)
        return folder
