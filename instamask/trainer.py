"""`--task translate`: both directions at once."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from tensorflow import Tensor

from data_prep.errors import UserError
from data_prep.images import read_photo
from data_prep.records import Dataset, Record, hold_out
from data_prep.sampling import Sampler
from editcore.backbones import Dino
from editcore.inpaint.filler import Filler
from editcore.metrics.inception import Inception
from editcore.metrics.kid import mmd2
from editcore.randomness import Randomness
from editcore.run import Run
from editcore.sheets import contact_sheet
from editcore.task import Batch, Due, Evaluation, Losses, Memory, Task, Update
from instamask.config import TranslateConfig
from instamask.cutouts import Cutter
from instamask.editor import Editor
from instamask.export import export_saved_model
from instamask.masks import MaskSource, mask_source
from instamask.networks import generator_pair
from instamask.objective import Objective
from instamask.partners import assign_partners, exemplars
from instamask.protocol import ObjectCrop, iou
from instamask.samples import Direction, PairSampler
from instamask.translator import Translator

_MOST_HELD_OUT, _MOST_REFERENCES = 32, 48  # of each class, so that an evaluation stays quick on large data


@dataclass(frozen=True)
class HeldOut:
    """One class's held-out photos, and Inception's features of real crops from the rest of train."""

    photos: list[tuple[np.ndarray, np.ndarray, ObjectCrop]]
    references: np.ndarray


def prepare(config: TranslateConfig, dataset: Dataset) -> Callable[[], Task]:
    masks, filler, inception = mask_source(config.supervision, config.mask_run), Filler.load(), Inception()
    cutter, cutouts, held_out = Cutter(config, masks, filler), [], []
    facts: dict[str, int] = {}
    for name in config.classes:
        photos = dataset.select("train", name)
        usable = masks.usable(photos, name)
        train, set_aside = hold_out(usable, config.held_out)
        found, counts = cutter.cutouts(train, name)
        if len(found) < 2:
            raise UserError(
                f"Only {len(found)} train objects of {name} have a mask and reach {config.smallest_object} px."
            )
        counts |= Counter({f"photos left out for lack of {masks.needs}": len(photos) - len(usable)})
        counts |= Counter({"photos held out": len(set_aside), "objects": len(found)})
        print(f"{name}: " + "; ".join(f"{count} {what}" for what, count in counts.items()), flush=True)
        facts |= {f"{name}: {what}": count for what, count in counts.items()}
        cutouts.append(found)
        held_out.append(_held_out(name, set_aside, train, masks, inception))

    dino, directions = Dino(blocks=(12,)), []
    for to, name in enumerate(config.classes):
        models = exemplars(cutouts[to], config.exemplar_share, dino)
        directions.append(Direction(cutouts[1 - to], models, assign_partners(cutouts[1 - to], models)))
        facts[f"{name}: exemplars"] = len(models)
    return partial(TranslateTask, config, directions, held_out, facts, filler, inception)


def _held_out(
    name: str, set_aside: list[Record], train: list[Record], masks: MaskSource, inception: Inception
) -> HeldOut:
    """Unlike the val protocol, it keeps small objects: a slice this small cannot spare them."""
    photos = []
    for record in set_aside[:_MOST_HELD_OUT]:
        photo = read_photo(record.path).pixels
        photos.append((photo, masks.of_record(photo, record, name), ObjectCrop.of(photo, record.objects(name))))
    shown = ((read_photo(record.path).pixels, record.objects(name)) for record in train[:_MOST_REFERENCES])
    return HeldOut(photos, inception.describe(ObjectCrop.of(*pair)(pair[0]) for pair in shown).features)


class TranslateTask:
    def __init__(
        self,
        config: TranslateConfig,
        directions: list[Direction],
        held_out: list[HeldOut],
        facts: dict[str, int],
        filler: Filler,
        inception: Inception,
    ) -> None:
        self._config, self._held_out, self._inception = config, held_out, inception
        self._objective, average = Objective(config), generator_pair(config.generator)
        self._editor = Editor(average, filler, config.size)

        self.sampler: Sampler = PairSampler(directions, config.size)
        self.updates = {
            "generators": Update(self._objective.generators, config.optimizer, average, config.generator_decay),
            "discriminators": Update(self._objective.discriminators, config.discriminator_optimizer),
        }
        self.memories: dict[str, Memory] = dict(self._objective.averages)
        self.facts = facts

    def losses(self, batch: Batch, step: Tensor, random: Randomness, due: Due) -> Losses:
        return self._objective(batch, step, random)

    def evaluate(self) -> Evaluation:
        metrics: dict[str, float] = {}
        kids, rows = [], []
        for to in (1, 0):
            before, after, masks, ious = [], [], [], []
            for photo, objects, crop in self._held_out[1 - to].photos:
                image, mask = (
                    part.numpy() for part in self._editor.edit(photo, objects.astype(np.int32), np.int32(to))
                )
                before.append(crop(photo))
                after.append(crop(image))
                masks.append(crop(mask) / 255)
                ious.append(iou(objects > 0, mask > 0))
            kids.append(100 * mmd2(self._held_out[to].references, self._inception.describe(after).features))
            name = self._config.classes[to]
            metrics |= {f"kid_x100_to_{name}": kids[-1], f"mask_iou_to_{name}": float(np.mean(ious))}
            rows += [before[:9], after[:9], masks[:9]]
        return Evaluation(metrics, float(np.mean(kids)), contact_sheet(rows))

    def export(self, run: Run) -> None:
        export_saved_model(Translator.load(run.folder), run.saved_model)
