"""Remove each class from each photo that shows it, and ask the judge."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from data_prep.classes import class_numbers, label_matrix, spelled_as
from data_prep.images import Photo, read_photo, write_photo
from data_prep.records import Record
from editbase.sheets import captioned, contact_sheet
from editcore.metrics.classification import label_scores
from editcore.metrics.fidelity import Perceptual, fidelity_to
from objrm.evaluation.judge.network import Judge
from objrm.evaluation.protocol import OutsideMasks, Protocol
from objrm.evaluation.summary import Trial, overlap, summarise
from objrm.inference.remover import Removal, Remover

_PERCEPTUAL_SIZE, _SHOWN, _ACROSS = 128, 40, 4


class TrialRunner:
    """Gathers the trials of one photo after another. All figures of a trial come from one and the same edit."""

    def __init__(self, protocol: Protocol, remover: Remover, outside: OutsideMasks | None, lpips: Path | None) -> None:
        self._protocol, self._remover, self._outside = protocol, remover, outside
        self._judge, self._perceptual = Judge(protocol.judge_weights), Perceptual(_PERCEPTUAL_SIZE, lpips)
        known = protocol.dataset.classes
        self._judged = [name for name in known if spelled_as(name, self._judge.config.classes)]
        self._places = class_numbers(self._judged, self._judge.config.classes)
        self._trials: list[Trial] = []
        self._records: list[Record] = []
        self._logits: list[np.ndarray] = []
        self._found: list[list[bool]] = []
        self.pictures: list[np.ndarray] = []

    def add(self, record: Record) -> None:
        photo = read_photo(record.path).pixels
        remove, before = self._removal_from(record, photo), self._judge(photo)[self._places]
        self._records.append(record)
        self._logits.append(before)
        if not (names := [name for name in self._protocol.classes if name in record.labels]):
            return
        fidelity, shown = fidelity_to(photo, self._perceptual), label_matrix([record], self._judged)[0] > 0
        for name in names:
            result, target = remove(name), self._judged.index(name)
            edited = not np.array_equal(result.image, photo)
            after = self._judge(result.image)[self._places] if edited else before
            others = shown & (np.arange(len(shown)) != target)
            truth = record.mask(name, *photo.shape[:2]) if record.has_masks(name) else None
            trial = Trial(
                name,
                detected=bool(before[target] > 0),
                gone=bool(after[target] <= 0),
                others=int(others.sum()),
                lost=int((others & (before > 0) & (after <= 0)).sum()),
                area=float(np.mean(result.object_mask > 0)),
                changed_area=float(np.mean(result.mask > 0)),
                overlap=None if truth is None else overlap(result.object_mask, truth),
                fidelity=fidelity(result.image) if edited else {},
            )
            self._trials.append(trial)
            if len(self._trials) <= _SHOWN:
                self.pictures += [captioned(photo, [name]), captioned(result.image, ["gone" if trial.gone else "seen"])]

    def result(self) -> dict[str, Any]:
        protocol, outside = self._protocol, self._outside
        result = {
            "run": protocol.run or "shipped",
            "data": str(protocol.dataset.root),
            "split": protocol.split,
            "photos": len(self._records),
            "masks": outside.source if outside else "own",
            "dilate": outside.dilate if outside else 0,
            "distance": self._perceptual.name,
            "judge": {"run": str(protocol.judge.folder)}
            | label_scores(np.stack(self._logits), label_matrix(self._records, self._judged)),
        }
        return result | summarise(self._trials) | ({} if outside else {"untouched": self._untouched()})

    def _removal_from(self, record: Record, photo: np.ndarray) -> Callable[[str], Removal]:
        if (outside := self._outside) is None:
            scene = self._remover.look(photo)
            self._found.append([spelled_as(name, scene.found) is not None for name in self._protocol.classes])
            return lambda name: scene.remove([name])

        def remove(name: str) -> Removal:
            mask, hole = outside(record.path, name, *photo.shape[:2])
            return replace(self._remover.remove(photo, mask=hole, grow=False), object_mask=mask)

        return remove

    def _untouched(self) -> dict[str, Any]:
        found, absent = np.array(self._found), label_matrix(self._records, self._protocol.classes) == 0
        empty = absent.all(axis=1)
        return {
            "absent_class": float(1 - found[absent].mean()) if absent.any() else None,
            "no_class": float(1 - found[empty].any(axis=1).mean()) if empty.any() else None,
            "no_class_photos": int(empty.sum()),
        }


def evaluate_removal(
    protocol: Protocol, outside: OutsideMasks | None, checkpoint: str, lpips: Path | None, sheet: Path | None
) -> dict[str, Any]:
    runner = TrialRunner(protocol, Remover.load(protocol.run, checkpoint=checkpoint), outside, lpips)
    for record in tqdm(protocol.photos, "Removing", unit="photo", mininterval=1):
        runner.add(record)
    if sheet:
        rows = [runner.pictures[start : start + 2 * _ACROSS] for start in range(0, len(runner.pictures), 2 * _ACROSS)]
        write_photo(sheet, Photo(contact_sheet(rows, 256)))
    return runner.result()
