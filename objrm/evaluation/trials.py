"""Remove each class from each photo that shows it, compare with the human masks, and ask the judge."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from tqdm import tqdm

from data_prep.classes import class_numbers, label_matrix, spelled_as
from data_prep.images import Photo, read_photo, write_photo
from data_prep.records import Record
from editbase.sheets import captioned, contact_sheet
from editcore.metrics.classification import label_scores
from editcore.metrics.fidelity import Perceptual, fidelity_to
from objrm.evaluation.judge.network import Judge
from objrm.evaluation.protocol import OutsideMasks, Protocol, object_masks
from objrm.evaluation.summary import Trial, object_scores, overlap, pooled_iou, summarise
from objrm.inference.remover import Removal, Remover

_PERCEPTUAL_SIZE, _SHOWN, _ACROSS = 128, 40, 4


class TrialRunner:
    """Gathers the trials of one photo after another. All figures of a trial come from one and the same edit.

    Without a judge, only the masks are measured, and nothing is filled.
    """

    def __init__(self, protocol: Protocol, checkpoint: str, outside: OutsideMasks | None, lpips: Path | None) -> None:
        self._protocol, self._outside = protocol, outside
        self._remover = Remover.load(protocol.run, checkpoint=checkpoint)
        config = (
            self._remover.config
        )  # the paper's claim is about labels alone, so that is measured without objects too
        both = not outside and (config.supervision, config.stages, config.backbone) == ("labels", 2, "dino")
        self._plain = Remover.load(protocol.run, checkpoint=checkpoint, objects=False) if both else None
        self._judge = Judge(protocol.judge_weights) if protocol.judge_weights else None
        self._perceptual = Perceptual(_PERCEPTUAL_SIZE, lpips) if self._judge else None
        judged = self._judge.config.classes if self._judge else ()
        self._judged = [name for name in protocol.dataset.classes if spelled_as(name, judged)]
        self._places = class_numbers(self._judged, judged)
        self._trials: list[Trial] = []
        self._records: list[Record] = []
        self._logits: list[np.ndarray] = []
        self._found: list[list[bool]] = []
        self._plain_overlaps: dict[str, list[tuple[int, int]]] = defaultdict(list)
        self.pictures: list[np.ndarray] = []

    def add(self, record: Record) -> None:
        photo = read_photo(record.path).pixels
        remove, size = self._removal_from(record, photo), photo.shape[:2]
        self._records.append(record)
        if self._judge:
            self._logits.append(self._judge(photo)[self._places])
        names = [name for name in self._protocol.classes if name in record.labels]
        fidelity = fidelity_to(photo, self._perceptual) if names and self._perceptual else None
        plain = self._plain.look(photo) if names and self._plain else None
        for name in names:
            result, removed = remove(name)
            measured = fidelity(result.image) if fidelity and result.mask.any() else {}
            trial = replace(mask_trial(record, name, result, removed), fidelity=measured)
            self._trials.append(trial := self._with_verdicts(trial, record, result))
            if plain and record.has_masks(name):
                mask = plain.remove(name, draw=True).object_mask
                self._plain_overlaps[name].append(overlap(mask, record.mask(name, *size)))
            if len(self._trials) <= _SHOWN:
                word = [] if trial.gone is None else ["gone" if trial.gone else "seen"]
                self.pictures += [captioned(photo, [name]), captioned(result.image, word)]

    def result(self) -> dict[str, Any]:
        protocol, outside, judge = self._protocol, self._outside, None
        if protocol.judge:
            labels = label_matrix(self._records, self._judged)
            judge = {"run": str(protocol.judge.folder)} | label_scores(np.stack(self._logits), labels)
        plain = [iou for iou in map(pooled_iou, self._plain_overlaps.values()) if iou is not None]
        result = {
            "run": protocol.run or "shipped",
            "data": str(protocol.dataset.root),
            "split": protocol.split,
            "photos": len(self._records),
            "masks": outside.source if outside else "own",
            "dilate": outside.dilate if outside else 0,
            "distance": self._perceptual.name if self._perceptual else "perceptual",
            "judge": judge,
            "miou_without_objects": float(np.mean(plain)) if plain else None,
        }
        return result | summarise(self._trials) | ({} if outside else {"untouched": self._untouched()})

    def _with_verdicts(self, trial: Trial, record: Record, result: Removal) -> Trial:
        if not self._judge:
            return trial
        before, target = self._logits[-1] > 0, self._judged.index(trial.name)
        after = self._judge(result.image)[self._places] > 0 if result.mask.any() else before
        others = np.array([other in record.labels and other != trial.name for other in self._judged])
        lost = int((others & before & ~after).sum())
        return replace(
            trial, detected=bool(before[target]), gone=not after[target], others=int(others.sum()), lost=lost
        )

    def _removal_from(self, record: Record, photo: np.ndarray) -> Callable[[str], tuple[Removal, list[np.ndarray]]]:
        """From a class to its removal, and the masks of the single objects that went."""
        draw = not self._judge and self._remover.config.stages == 2
        if (outside := self._outside) is None:
            scene = self._remover.look(photo)
            found = scene.found
            self._found.append([spelled_as(name, found) is not None for name in self._protocol.classes])

        def remove(name: str) -> tuple[Removal, list[np.ndarray]]:
            if outside is None:
                result = scene.remove(name, draw=draw)
                return result, [one.mask > 0 for one in result.objects] or _components(result.object_mask)
            mask, hole = outside(record.path, name, *photo.shape[:2])
            result = self._remover.remove(photo, mask=hole, grow=False, allow_whole=True, draw=draw)
            return replace(result, object_mask=mask), outside.objects(record.path, name, *photo.shape[:2])

        return remove

    def _untouched(self) -> dict[str, Any]:
        found, absent = np.array(self._found), label_matrix(self._records, self._protocol.classes) == 0
        empty = absent.all(axis=1)
        return {
            "absent_class": float(1 - found[absent].mean()) if absent.any() else None,
            "no_class": float(1 - found[empty].any(axis=1).mean()) if empty.any() else None,
            "no_class_photos": int(empty.sum()),
        }


def mask_trial(record: Record, name: str, result: Removal, removed: Sequence[np.ndarray]) -> Trial:
    """The part that needs no judge and no fill. `removed` has the masks of the single objects that went."""
    truth = record.mask(name, *result.mask.shape) if record.has_masks(name) else None
    return Trial(
        name,
        detected=None,
        gone=None,
        others=0,
        lost=0,
        area=float(np.mean(result.object_mask > 0)),
        changed_area=float(np.mean(result.mask > 0)),
        overlap=None if truth is None else overlap(result.object_mask, truth),
        fidelity={},
        changed_overlap=None if truth is None else overlap(result.mask, truth),
        objects=object_scores(object_masks(record, name, *result.mask.shape), result.mask > 0, removed),
    )


def _components(mask: np.ndarray) -> list[np.ndarray]:
    """They stand for the objects of a remover that has none."""
    count, parts = cv2.connectedComponents(mask)
    return [parts == number for number in range(1, count)]


def evaluate_removal(
    protocol: Protocol, outside: OutsideMasks | None, checkpoint: str, lpips: Path | None, sheet: Path | None
) -> dict[str, Any]:
    runner = TrialRunner(protocol, checkpoint, outside, lpips)
    for record in tqdm(protocol.photos, "Removing", unit="photo", mininterval=1):
        runner.add(record)
    if sheet:
        rows = [runner.pictures[start : start + 2 * _ACROSS] for start in range(0, len(runner.pictures), 2 * _ACROSS)]
        write_photo(sheet, Photo(contact_sheet(rows, 256)))
    return runner.result()
