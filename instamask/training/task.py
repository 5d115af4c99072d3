"""`--task translate`: both directions at once."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from tensorflow import Tensor

from data_prep.geometry import iou, resize_area, size_within
from data_prep.images import read_photo
from data_prep.records import Dataset, Record, hold_out
from editbase.sheets import contact_sheet
from editcore.metrics.inception import Inception
from editcore.metrics.kid import mmd2
from editcore.nn.randomness import StatelessRng
from editcore.run import Run
from editcore.segment.sources import MaskSource
from editcore.training.task import Batch, Due, Evaluation, ExampleEdit, Losses, Memory, Task, Update
from instamask.config import TranslateConfig
from instamask.evaluation.protocol import ObjectCrop
from instamask.inference.editor import inpainter_for, make_editor
from instamask.inference.export import export_saved_model
from instamask.inference.translator import Translator
from instamask.masks.sources import CosegMasks, mask_source
from instamask.networks.generators import generator_pair
from instamask.training.step import TranslationStep
from instamask.training.training_set import TrainingSet

_MAX_HELD_OUT, _MAX_REFERENCES = 32, 48  # of each class, so that an evaluation stays quick on large data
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
    coseg = masks if isinstance(masks, CosegMasks) else CosegMasks() if config.needs_prototypes else None
    training_set, held_out = TrainingSet(config, masks, inpainter_for(config)), []
    for name in config.classes:
        photos = dataset.select("train", name)
        usable = masks.usable(photos, name)
        train, set_aside = hold_out(usable, config.held_out)
        if coseg:
            coseg.fit(train, name)
        left_out = {f"photos left out for lack of {masks.needs}": len(photos) - len(usable)}
        training_set.add(name, train, left_out | {"photos held out": len(set_aside)})
        held_out.append(_held_out(name, set_aside, train, masks, inception))
    training_set.finish()
    return partial(TranslateTask, config, training_set, held_out, inception, coseg)


def _held_out(
    name: str, set_aside: list[Record], train: list[Record], masks: MaskSource, inception: Inception
) -> HeldOut:
    """Unlike the val protocol, it keeps small objects: a slice this small cannot spare them."""
    photos = [
        (photo, objects, ObjectCrop.of(photo, record.objects(name)))
        for record, photo, objects in masks.of_records(set_aside[:_MAX_HELD_OUT], name)
    ]
    shown = ((read_photo(record.path).pixels, record.objects(name)) for record in train[:_MAX_REFERENCES])
    return HeldOut(photos, inception.extract_cached(ObjectCrop.of(*pair)(pair[0]) for pair in shown).features)


class TranslateTask(Task):
    def __init__(
        self,
        config: TranslateConfig,
        training_set: TrainingSet,
        held_out: list[HeldOut],
        inception: Inception,
        coseg: CosegMasks | None,
    ) -> None:
        self._config, self._held_out, self._inception, self._coseg = config, held_out, inception, coseg
        self._step, ema = TranslationStep(config), generator_pair(config)
        self._editor = make_editor(config, ema, training_set.inpainter)

        self.sampler, self.data_stats = training_set.sampler, training_set.data_stats
        self.updates = {
            "generators": Update(self._step.generators, config.optimizer, ema, config.generator_decay),
            "discriminators": Update(self._step.adversarial.discriminators, config.discriminator_optimizer),
        }
        self.memories: dict[str, Memory] = dict(self._step.adversarial.averages)

    def begin(self, run: Run) -> None:
        if self._coseg:
            self._coseg.save(run.finder_file)

    def losses(self, batch: Batch, step: Tensor, random: StatelessRng, due: Due) -> Losses:
        return self._step(batch, random)

    def evaluate(self) -> Evaluation:
        metrics: dict[str, float] = {}
        kids, rows, labels, edits = [], [], [], []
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
                    pictures = photo, image, (where > 0).astype(np.uint8)
                    small = (resize_area(picture, *size_within(photo, 320)) for picture in pictures)
                    edits.append(ExampleEdit(f"To {self._config.classes[to]}", *small))
            kids.append(100 * mmd2(self._held_out[to].references, self._inception.extract(after).features))
            name = self._config.classes[to]
            metrics |= {f"kid_x100_to_{name}": kids[-1], f"mask_iou_to_{name}": float(np.mean(ious))}
            rows += [before[:9], after[:9], masks[:9]]
            labels += ["Photo", f"To {name}", "New mask"]
        scored_by = [key for key in metrics if key.startswith("kid_")]
        sheet = contact_sheet(rows)
        return Evaluation(metrics, float(np.mean(kids)), sheet, edits, sheet_rows=labels, scored_by=scored_by)

    def export(self, run: Run) -> None:
        export_saved_model(Translator.load(run.folder), run.saved_model)
