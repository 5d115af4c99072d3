"""`eval_tf.py --kid`: a run's translations of photos that it never trained on, beside two baselines."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from data_prep.geometry import iou
from data_prep.images import Photo, read_photo, write_photo
from data_prep.records import Dataset, Record
from editbase.tables import table
from editcore.metrics.imagenet import preference
from editcore.metrics.inception import EXTRACTOR, RESIZE, Activations, Inception
from editcore.metrics.kid import compare, format_kid
from instamask.evaluation.protocol import CROP_RULE, SHOWN, ObjectCrop, pairs_sheet, sheet_file
from instamask.inference.translator import Translation, Translator
from instamask.masks.sources import mask_source

VIEWS = ("crops", "photos")
ROWS = ("translated", "untranslated", "real")
_MAX_REAL = 100  # train photos in the real-against-real baseline

Shot = tuple[np.ndarray, ObjectCrop]
Shown = dict[str, list[np.ndarray]]
"""By photo, its crop before and after."""
Judging = Callable[[np.ndarray, str], bool]
"""Whether a classifier takes a photo for that one of the two classes."""


@dataclass
class Fidelity:
    """What KID cannot see, gathered over one direction's edits."""

    ious: list[float] = field(default_factory=list)
    squared_error: float = 0.0
    changed: int = 0
    background: int = 0

    def add(self, photo: np.ndarray, result: Translation) -> None:
        """The background is what lies outside both the input and the output mask."""
        outside = (result.source_mask | result.mask) == 0
        moved = outside & result.changed
        self.ious.append(iou(result.source_mask > 0, result.mask > 0))
        self.squared_error += float(np.square(photo[moved].astype(float) - result.image[moved]).sum()) / 3
        self.changed += int(moved.sum())
        self.background += int(outside.sum())

    def summary(self) -> dict[str, float | None]:
        """PSNR is of the pooled error, and None where that is 0. A model without masks leaves no background."""
        error = self.squared_error / max(self.background, 1)
        return {
            "background_psnr": float(10 * np.log10(255**2 / error)) if error else None,
            "background_changed": self.changed / self.background if self.background else None,
            "mask_iou": float(np.mean(self.ious)) if self.ious else None,
        }


class Evaluator:
    def __init__(
        self, translator: Translator, dataset: Dataset, split: str, seed: int, judge: Judging | None = None
    ) -> None:
        self._translator, self._dataset, self._split, self._seed = translator, dataset, split, seed
        self._judge = judge
        config, self._inception = translator.config, Inception()
        coseg = config.supervision == "coseg"
        self._masks = translator.finder.coseg if coseg else mask_source(config.supervision, config.mask_run)

    def evaluate(self, folder: Path) -> dict[str, Any]:
        """Both directions. The first 20 edits of each are drawn into `folder`."""
        first, second = classes = self._translator.config.classes
        untouched = {
            name: self._extract(_shots(self._dataset.select(self._split, name), name), self._inception.extract_cached)
            for name in classes
        }
        directions = [self._direction(*pair, untouched, folder) for pair in ((first, second), (second, first))]
        view = "crops" if all(direction["crops"]["translated"] for direction in directions) else "photos"
        return {
            "kid": float(np.mean([direction[view]["translated"]["kid"] for direction in directions])),
            "view": view,
            "step": self._translator.step,
            "data": str(self._dataset.root),
            "split": self._split,
            "seed": self._seed,
            "extractor": EXTRACTOR,
            "resize": RESIZE,
            "crop_rule": CROP_RULE,
            "directions": directions,
        }

    def _direction(
        self, source: str, target: str, untouched: dict[str, dict[str, Activations]], folder: Path
    ) -> dict[str, Any]:
        photos = self._dataset.select(self._split, source)
        usable, fidelity = self._masks.usable(photos, source), Fidelity()
        shown: Shown = {}
        train = [record for record in self._dataset.records if record.split == "train" and target in record.labels]
        real = _shots(train[:_MAX_REAL] if self._split != "train" else [], target)
        verdicts: list[bool] = []
        edits = self._judged(self._edits(usable, source, target, fidelity, shown), target, verdicts)
        sets = {
            "translated": self._extract(edits, self._inception.extract),
            "untranslated": untouched[source],
            "real": self._extract(real, self._inception.extract_cached),
        }
        if shown:
            write_photo(sheet_file(folder, self._split, target), Photo(pairs_sheet(list(shown.values()))))
        counts = {
            "edited": len(fidelity.ious),
            "empty_masks": len(usable) - len(fidelity.ious),
            "unannotated": len(photos) - len(usable),
            "shown": list(shown),
        }
        scores = {
            view: {
                row: self._score(untouched[target][view], views[view], source, target) for row, views in sets.items()
            }
            for view in VIEWS
        }
        judged = {"judged": self._recognised(verdicts, source, target)} if self._judge else {}
        return {"source": source, "target": target} | counts | fidelity.summary() | scores | judged

    def _judged(self, shots: Iterable[Shot], target: str, verdicts: list[bool]) -> Iterator[Shot]:
        for photo, crop in shots:
            verdicts += [self._judge(photo, target)] if self._judge else []
            yield photo, crop

    def _recognised(self, verdicts: Sequence[bool], source: str, target: str) -> dict[str, float | None]:
        """The share of each row's photos that the judge takes for the target. The real ones are of the same split."""
        rows = {"translated": verdicts}
        for row, name in (("untranslated", source), ("real", target)):
            photos = (read_photo(record.path).pixels for record in self._dataset.select(self._split, name))
            rows[row] = [self._judge(photo, target) for photo in photos] if self._judge else []
        return {row: float(np.mean(taken)) if taken else None for row, taken in rows.items()}

    def _edits(
        self, records: Sequence[Record], source: str, target: str, fidelity: Fidelity, shown: Shown
    ) -> Iterator[Shot]:
        """A photo whose mask is empty counts as it is, so that every supervision is measured on the same photos."""
        translator = self._translator
        for record, photo, objects in self._masks.of_records(records, source):
            if translator.config.has_masks:
                result = translator.translate_objects(photo, target, objects)
            else:
                result = translator.translate(photo, target)
            if result.objects:
                fidelity.add(photo, result)
            crop = ObjectCrop.of(photo, record.objects(source))
            if (crop.large_enough or not record.instances) and len(shown) < SHOWN:
                shown[f"{record.path.parent.name}/{record.path.name}"] = [crop(photo), crop(result.image)]
            yield result.image, crop

    def _extract(self, shots: Iterable[Shot], extract: Callable[..., Activations]) -> dict[str, Activations]:
        """Whole photos stream through Inception; only their small crops are held."""
        crops = []

        def photos() -> Iterator[np.ndarray]:
            for photo, crop in shots:
                if crop.large_enough:
                    crops.append(crop(photo))
                yield photo

        return {"photos": extract(photos()), "crops": extract(crops)}

    def _score(self, real: Activations, other: Activations, source: str, target: str) -> dict[str, Any] | None:
        """None for the crops of data without boxes, and for the real baseline of data without a train split."""
        if min(len(real.features), len(other.features)) < 2:
            return None
        distance = compare(real.features, other.features, seed=self._seed)
        return asdict(distance) | {"target_preferred": preference(other.logits, target, source)}


def _shots(records: Iterable[Record], name: str) -> Iterator[Shot]:
    for record in records:
        photo = read_photo(record.path).pixels
        yield photo, ObjectCrop.of(photo, record.objects(name))


def describe_run(result: dict[str, Any]) -> str:
    def shown(value: float | None, form: str) -> str:
        return "n/a" if value is None else format(value, form)

    scores, fidelity, judged = [], [], []
    for direction in result["directions"]:
        name = f"{direction['source']} → {direction['target']}"
        for view, row in itertools.product(VIEWS, ROWS):
            if score := direction[view][row]:
                kid = format_kid(score)
                counts = f"{score['fake_count']} / {score['real_count']}"
                scores.append(
                    [name, view, row, kid, f"{score['fid']:.0f}", shown(score["target_preferred"], ".0%"), counts]
                )
        forms = {
            "background_psnr": ".1f",
            "background_changed": ".1%",
            "mask_iou": ".2f",
            "edited": "",
            "empty_masks": "",
        }
        fidelity.append([name, *(shown(direction[key], form) for key, form in forms.items())])
        if "judged" in direction:
            judged.append([name, *(shown(direction["judged"][row], ".0%") for row in ROWS)])
    return "\n\n".join(
        [
            table(["direction", "on", "images", "KID × 100", "FID", "target preferred", "count / real"], scores),
            table(
                ["direction", "background PSNR", "background changed", "mask IoU", "edited", "empty masks"], fidelity
            ),
            *([table(["the judge sees the target in", *ROWS], judged)] if judged else []),
            f"KID × 100 on {result['split']} {result['view']}, mean of both directions: {100 * result['kid']:.2f} "
            f"(step {result['step']})",
        ]
    )
