"""`--task remove`: learn to find classes from image-level labels, boxes or masks and, if asked, to fill their holes."""

from collections.abc import Callable
from functools import cache, partial

import numpy as np
import tensorflow as tf

from data_prep.geometry import resize_area, size_within
from data_prep.images import read_photo
from data_prep.records import Dataset
from data_prep.sampling import Sampler
from editbase.sheets import captioned, contact_sheet
from editcore.checkpoint import load_variables, named_variables
from editcore.metrics.classification import label_scores
from editcore.nn.randomness import StatelessRng
from editcore.run import Run
from editcore.training.task import Batch, Due, Evaluation, ExampleEdit, Losses, Task, export_network
from objrm.config import RemoveConfig
from objrm.inference.export import export_saved_model
from objrm.inference.remover import Remover
from objrm.networks import make_masker
from objrm.training.samples import LabelledPhotos, PascalPrior, RemovalSampler, box_prior
from objrm.training.step import OneStage, TwoStages
from objrm.training.supervised import Supervised
from objrm.training.verdict import verdict

_MAX_HELD_OUT, _SHOWN, _CHUNK = 512, 6, 16


def prepare(config: RemoveConfig, dataset: Dataset) -> Callable[[], Task]:
    train, held_out = config.split(dataset)
    left_out = len(dataset.select("train")) - len(train) - len(held_out)
    data_stats = {
        "train photos": len(train),
        "held-out photos": len(held_out),
        "photos left out for their size": left_out,
    }
    pascal = config.prior == "pascal"
    prior = PascalPrior(config.prior_data, config.classes, config.prior_count, config.seed) if pascal else box_prior
    sampler = RemovalSampler(LabelledPhotos(train, config), prior, config.by_class)
    return partial(RemoveTask, config, sampler, LabelledPhotos(held_out[:_MAX_HELD_OUT], config), data_stats)


class RemoveTask(Task):
    def __init__(
        self, config: RemoveConfig, sampler: Sampler, held_out: LabelledPhotos, data_stats: dict[str, int]
    ) -> None:
        self._config, self._held_out = config, held_out
        objective: Supervised | TwoStages | OneStage
        if config.supervision != "labels":
            objective = Supervised(config)
        else:
            objective = TwoStages(config) if config.stages == 2 else OneStage(config)
        self._presence, self._remover = objective.presence, cache(lambda: Remover(config, objective.editor()))

        self.sampler, self.data_stats, self._losses = sampler, data_stats, objective.losses
        self.updates, self.memories = objective.updates, objective.memories
        if config.start_from:
            self._start_from(Run(config.start_from))

    def _start_from(self, run: Run) -> None:
        earlier, names = run.config(RemoveConfig), ["masker", "classifier"]
        if earlier.inpainter.network == self._config.inpainter.network == "paper":
            names += ["inpainter", "realism_critic", *["shape_critic"] * (earlier.prior != "none")]
        networks = {name: self.updates[name].network for name in names if name in self.updates}
        load_variables(run.trained("latest"), named_variables(networks))

    def losses(self, batch: Batch, step: tf.Tensor, random: StatelessRng, due: Due) -> Losses:
        return self._losses(batch, step, random, due)

    def evaluate(self) -> Evaluation:
        """Labels show whether the right classes are found, but not how well they are masked: look at the sheet."""
        photos, classes, chunks = self._held_out, self._config.classes, []
        for start in range(0, len(photos), _CHUNK):
            samples = [photos[number] for number in range(start, min(start + _CHUNK, len(photos)))]
            chunks.append(self._presence({key: tf.stack([one[key] for one in samples]) for key in samples[0]}))
        scores = np.concatenate(chunks) - 2 * (1 - photos.annotated)
        metrics = label_scores(scores, photos.labels)
        edits = [self._edit(*pair) for pair in _varied(photos.labels)[:_SHOWN]]
        columns = [[captioned(edit.before, [edit.caption]), edit.mask / 255, edit.after] for edit in edits]
        sheet = contact_sheet(list(zip(*columns, strict=True)), 192)
        word = verdict(scores > 0, photos.labels > 0, classes, [bool(edit.mask.any()) for edit in edits])
        score, rows = 1 - metrics.get("map", 0.0), ["Photo", "Mask", "Removed"]
        return Evaluation(metrics, score, sheet, edits, word, sheet_rows=rows, scored_by=["map"])

    def _edit(self, number: int, target: int) -> ExampleEdit:
        photo, name = read_photo(self._held_out.paths[number]).pixels, self._config.classes[target]
        photo = resize_area(photo, *size_within(photo, 256))
        result = self._remover().remove(photo, [name])
        return ExampleEdit(name, photo, result.image, result.object_mask)

    def export(self, run: Run) -> None:
        if self._config.stages == 2 and self._config.inpainter.training == "fixed":
            export_network(run, "masker", RemoveConfig, make_masker, checkpoint="latest")
        export_saved_model(Remover.load(run.folder), run.saved_model)


def _varied(labels: np.ndarray) -> list[tuple[int, int]]:
    """Pairs of a photo and a class that it shows, with the classes taking turns. Without any, the first of each."""
    turns = np.cumsum(labels, axis=0)
    pairs = sorted(zip(*np.nonzero(labels), strict=True), key=lambda pair: turns[pair])
    return [(int(photo), int(target)) for photo, target in pairs] or [(0, 0)]
