"""`--task grabcut`: cross-entropy plus soft IoU, at several input sizes at once."""

from collections.abc import Callable
from functools import partial

import numpy as np
import tensorflow as tf
from tensorflow import Tensor

from data_prep.records import Dataset, Record, hold_out
from data_prep.sampling import Draw, Sampler
from editcore.backbones import Dino
from editcore.layers import rescaled, signed
from editcore.randomness import Randomness
from editcore.run import Run
from editcore.sheets import contact_sheet
from editcore.shipping import export_network
from editcore.task import Batch, Due, Evaluation, Losses, Memory, Task, Update
from instamask.grabcut.config import GrabCutConfig
from instamask.grabcut.network import GrabCutHead
from instamask.grabcut.samples import BoxSampler


def prepare(config: GrabCutConfig, dataset: Dataset) -> Callable[[], Task]:
    return partial(GrabCutTask, config, *hold_out(config.photos(dataset), config.held_out))


def cross_entropy(logits: Tensor, target: Tensor, weight: Tensor) -> Tensor:
    errors = tf.nn.sigmoid_cross_entropy_with_logits(target, logits)
    return tf.reduce_sum(weight * errors) / tf.maximum(tf.reduce_sum(weight), 1.0)


def soft_iou(mask: Tensor, target: Tensor, weight: Tensor) -> Tensor:
    """The mean over the batch of each mask's weighted IoU."""
    intersection = tf.reduce_sum(weight * mask * target, axis=[1, 2, 3])
    union = tf.reduce_sum(weight * (mask + target), axis=[1, 2, 3]) - intersection
    return tf.reduce_mean(intersection / tf.maximum(union, 1.0))


class GrabCutTask:
    def __init__(self, config: GrabCutConfig, train: list[Record], held_out: list[Record]) -> None:
        self._config = config
        self._dino, self._head, self._average = Dino(config.blocks), GrabCutHead(config), GrabCutHead(config)
        self._held_out = BoxSampler(held_out, config, augment=False)
        sampler = BoxSampler(train, config)

        self.sampler: Sampler = sampler
        self.updates = {"head": Update(self._head, config.optimizer, self._average, decay=0.995)}
        self.memories: dict[str, Memory] = {}
        self.facts = {"train photos": len(train), "train objects": len(sampler), "held-out photos": len(held_out)}

    def losses(self, batch: Batch, step: Tensor, random: Randomness, due: Due) -> Losses:
        entropies, ious, dropout = [], [], self._config.dropout
        for size in self._config.sizes:
            crop, target, weight = _unpack(batch[str(size)])
            kept = random.channel_dropout(crop.shape[0], Dino.WIDTH * len(self._config.blocks), dropout)
            logits = self._head(crop, self._dino(crop), kept)
            entropies.append(cross_entropy(logits, target, weight))
            ious.append(soft_iou(tf.sigmoid(logits), target, weight))
        entropy, iou = tf.reduce_mean(entropies), tf.reduce_mean(ious)
        return Losses({"head": entropy + 1 - iou}, {"cross_entropy": entropy, "soft_iou": iou}, {})

    def evaluate(self) -> Evaluation:
        ious, columns = [], []
        for position in range(min(len(self._held_out), 128)):
            layers = self._held_out(Draw(0, position))[str(max(self._config.sizes))]
            crop, target, weight = _unpack(layers[None])
            mask = tf.cast(tf.sigmoid(self._average(crop, self._dino(crop))) > self._config.threshold, tf.float32)
            ious.append(float(soft_iou(mask, target, weight)))
            columns.append([layers[..., :3], mask[0, ..., 0].numpy(), layers[..., 3] / 255])
        iou = float(np.mean(ious))
        return Evaluation({"iou": iou}, -iou, contact_sheet(list(zip(*columns[:10], strict=True))))

    def export(self, run: Run) -> None:
        export_network(run, "head", GrabCutConfig, GrabCutHead)


def _unpack(layers: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The crop, and its target and weight at the size of the logits."""
    labels = rescaled(tf.cast(layers[..., 3:], tf.float32) / 255, layers.shape[1] // 2)
    return signed(layers[..., :3]), labels[..., :1], labels[..., 1:]
