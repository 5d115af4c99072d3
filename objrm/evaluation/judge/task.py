"""`--task judge`: weighted cross-entropy on the cached features of unedited photos."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import tensorflow as tf
from tensorflow import Tensor

from data_prep.classes import annotated_matrix, label_matrix
from data_prep.records import Dataset, Record
from data_prep.sampling import Draw, Sample, Sampler
from editbase.sheets import captioned, contact_sheet
from editcore.metrics.classification import label_scores
from editcore.nn.backbones import ResNet
from editcore.nn.features import cache_features, read_square
from editcore.nn.randomness import StatelessRng
from editcore.run import Run
from editcore.training.task import Batch, Due, Evaluation, Losses, Memory, Task, Update, export_network
from objrm.evaluation.judge.config import JudgeConfig
from objrm.evaluation.judge.network import JudgeHead

_MAX_HELD_OUT = 1000


def prepare(config: JudgeConfig, dataset: Dataset) -> Callable[[], Task]:
    train, held_out = config.split(dataset)
    held_out = held_out[:_MAX_HELD_OUT]
    photos = [record.path for record in train + held_out]
    files = [file for (file,) in cache_features(photos, ResNet, [ResNet.REPOSITORY], config.size)]
    return partial(JudgeTask, config, train, held_out, files)


class JudgeTask(Task):
    def __init__(self, config: JudgeConfig, train: list[Record], held_out: list[Record], features: list[Path]) -> None:
        self._config, self._held_out, self._features = config, held_out, features
        self._labels, self._annotated = label_matrix(train, config.classes), annotated_matrix(train, config.classes)
        self._head, self._ema = JudgeHead(config), JudgeHead(config)

        self.sampler: Sampler = self._sample
        self.updates = {"head": Update(self._head, config.optimizer, self._ema)}
        self.memories: dict[str, Memory] = {}
        self.data_stats = {"train photos": len(train), "held-out photos": len(held_out)}

    def _sample(self, draw: Draw) -> Sample:
        number = draw.index(len(self._labels))
        labels = {"labels": self._labels[number], "annotated": self._annotated[number]}
        return {"features": np.load(self._features[number])} | labels

    def losses(self, batch: Batch, step: Tensor, random: StatelessRng, due: Due) -> Losses:
        features, dropout = tf.cast(batch["features"], tf.float32), self._config.dropout
        kept = random.channel_dropout(features.shape[0], ResNet.WIDTH, dropout) / (1 - dropout)  # the head takes roots
        entropy = self._entropy(self._head(features * kept), batch["labels"], batch["annotated"])
        return Losses({"head": entropy}, {"cross_entropy": entropy}, {})

    def _entropy(self, logits: Tensor, labels: Tensor, annotated: Tensor) -> Tensor:
        weight = self._config.positive_weight
        return tf.reduce_mean(annotated * tf.nn.weighted_cross_entropy_with_logits(labels, logits, weight))

    def evaluate(self) -> Evaluation:
        features = np.stack([np.load(file) for file in self._features[len(self._labels) :]], dtype=np.float32)
        logits, labels = self._ema(features).numpy(), label_matrix(self._held_out, self._config.classes)
        entropy = float(self._entropy(logits, labels, annotated_matrix(self._held_out, self._config.classes)))
        pictures = [
            captioned(read_square(record.path, 160), np.array(self._config.classes)[scores > 0])
            for record, scores in zip(self._held_out[:8], logits, strict=False)
        ]
        metrics = label_scores(logits, labels) | {"cross_entropy": entropy}
        sheet = contact_sheet([pictures], 160)
        return Evaluation(metrics, entropy, sheet, sheet_rows=["Classes found"], scored_by=["cross_entropy"])

    def export(self, run: Run) -> None:
        export_network(run, "head", JudgeConfig, JudgeHead)
