"""What the remover's and the judge's configs share: both learn classes from image-level labels."""

from collections import Counter
from typing import Self

from data_prep.check import require_photos
from data_prep.errors import UserError
from data_prep.records import NO_CLASS, Dataset, Record, hold_out
from editcore.config import RunConfig
from objrm.classes import chosen_classes


class LabelledConfig(RunConfig):
    classes: tuple[str, ...] = ()
    """By default Pascal's 20 if the data has them all, and else all of the data's."""

    def completed(self, dataset: Dataset) -> Self:
        used = {name for record in dataset.records for name in record.labels}
        known = [name for name in dataset.classes if self.classes or name in used]
        return self.changed({"classes": chosen_classes(self.classes, known)})

    def photos(self, dataset: Dataset) -> list[Record]:
        return dataset.select("train")

    def split(self, dataset: Dataset) -> tuple[list[Record], list[Record]]:
        """The photos to train on, and those held out."""
        return hold_out(self.photos(dataset), self.held_out)

    def check(self, dataset: Dataset) -> None:
        train, held_out = self.split(dataset)
        require_photos(train + held_out)
        if not self.classes:
            raise UserError(f"No photo in {dataset.root} has a label.")
        counts = Counter(name for record in train for name in record.labels)
        if rare := [name for name in self.classes if not counts[name]]:
            raise UserError(
                f"Once {len(held_out)} are held out, no train photo in {dataset.root} shows {', '.join(rare)}: "
                "add photos, or name the other classes with --classes."
            )
        if everywhere := [name for name in self.classes if counts[name] == len(train)]:
            raise UserError(
                f"Every train photo in {dataset.root} shows {everywhere[0]}, so nothing tells it from its "
                f"surroundings: add photos without it, labelled {NO_CLASS!r}."
            )
