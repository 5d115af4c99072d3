"""`--task translate`: both directions at once."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from tensorflow import Tensor

from data_prep.geometry import shrunk
from data_prep.images import read_photo
from data_prep.records import Dataset, Record, hold_out
from data_prep.sheets import contact_sheet
from editcore.metrics.inception import Inception
from editcore.metrics.kid import mmd2
from editcore.randomness import Randomness
from editcore.run import Run
from editcore.task import Batch, Due, Evaluation, Losses, Memory, ShownEdit, Task, Update
from instamask.config import TranslateConfig
from instamask.editor import filler_for, make_editor
from instamask.export import export_saved_model
from instamask.masks import MaskSource, mask_source
from instamask.masks.coseg import CosegMasks
from instamask.material import Material
from instamask.objective import Objective
from instamask.protocol import ObjectCrop, iou
from instamask.translator import Translator
from instamask.variants import generator_pair

_MOST_HELD_OUT, _MOST_REFERENCES = 32, 48  # of each class, so that an evaluation stays quick on large data
_SHOWN_WHOLE = 4


@dataclass(frozen=True)
class HeldOut:
    """One class's held-out photos, and Inception's features of real crops from the rest of train."""

    photos: list[tuple[np.ndarray, np.ndarray, ObjectCrop]]
    references: np.ndarray


def prepare(config: TranslateConfig, dataset: Dataset) -> Callable[[], Task]:
    masks, inception = mask_source(config.supervision, config.mask_run, config.group), Inception()
    if masks.needs == "labels":
        dataset = dataset.labels_only()
    finder = masks if isinstance(masks, CosegMasks) else CosegMasks() if config.has_masks else None
    material, held_out = Material(config, masks, filler_for(config)), []
    for name in config.classes:
        photos = dataset.select("train", name)
        usable = masks.usable(photos, name)
        train, set_aside = hold_out(usable, config.held_out)
        if finder:
            finder.study(train, name)
        left_out = {f"photos left out for lack of {masks.needs}": len(photos) - len(usable)}
        material.add(name, train, left_out | {"photos held out": len(set_aside)})
        held_out.append(_held_out(name, set_aside, train, masks, inception))
    material.finish()
    return partial(TranslateTask, config, material, held_out, inception, finder)


def _held_out(
    name: str, set_aside: list[Record], train: list[Record], masks: MaskSource, inception: Inception
) -> HeldOut:
    """Unlike the val protocol, it keeps small objects: a slice this small cannot spare them."""
    photos = [
        (photo, objects, ObjectCrop.of(photo, record.objects(name)))
        for record, photo, objects in masks.of_records(set_aside[:_MOST_HELD_OUT], name)
    ]
    shown = ((read_photo(record.path).pixels, record.objects(name)) for record in train[:_MOST_REFERENCES])
    return HeldOut(photos, inception.recall(ObjectCrop.of(*pair)(pair[0]) for pair in shown).features)


class TranslateTask(Task):
    def __init__(
        self,
        config: TranslateConfig,
        material: Material,
        held_out: list[HeldOut],
        inception: Inception,
        finder: CosegMasks | None,
    ) -> None:
        self._config, self._held_out, self._inception, self._finder = config, held_out, inception, finder
        self._objective, average = Objective(config), generator_pair(config)
        self._editor = make_editor(config, average, material.filler)

        self.sampler, self.facts = material.sampler, material.facts
        self.updates = {
            "generators": Update(self._objective.generators, config.optimizer, average, config.generator_decay),
            "discriminators": Update(self._objective.judges.discriminators, config.discriminator_optimizer),
        }
        self.memories: dict[str, Memory] = dict(self._objective.judges.averages)

    def begin(self, run: Run) -> None:
        if self._finder:
            self._finder.save(run.finder_file)

    def losses(self, batch: Batch, step: Tensor, random: Randomness, due: Due) -> Losses:
        return self._objective(batch, step, random)

    def evaluate(self) -> Evaluation:
        metrics: dict[str, float] = {}
        kids, rows, edits = [], [], []
        for to in (1, 0):
            before, after, masks, ious = [], [], [], []
            for photo, objects, crop in self._held_out[1 - to].photos:
                where = objects if self._config.has_masks else np.ones_like(objects)
                image, mask = (part.numpy() for part in self._editor.edit(photo, where.astype(np.int32), np.int32(to)))
                before.append(crop(photo))
                after.append(crop(image))
                masks.append(crop(mask) / 255)
                ious.append(iou(where > 0, mask > 0))
                if len(ious) <= _SHOWN_WHOLE:
                    small = (shrunk(picture, 320) for picture in (photo, image, (where > 0).astype(np.uint8)))
                    edits.append(ShownEdit(f"To {self._config.classes[to]}", *small))
            kids.append(100 * mmd2(self._held_out[to].references, self._inception.describe(after).features))
            name = self._config.classes[to]
            metrics |= {f"kid_x100_to_{name}": kids[-1], f"mask_iou_to_{name}": float(np.mean(ious))}
            rows += [before[:9], after[:9], masks[:9]]
        return Evaluation(metrics, float(np.mean(kids)), contact_sheet(rows), edits)

    def export(self, run: Run) -> None:
        export_saved_model(Translator.load(run.folder), run.saved_model)
