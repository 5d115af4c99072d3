"""`--task grabcut`: cross-entropy plus soft IoU, at several input sizes at once."""

from collections.abc import Callable
from functools import partial

import numpy as np
import tensorflow as tf
from tensorflow import Tensor

from data_prep.records import Dataset, Record, hold_out
from data_prep.sampling import Draw, Sampler
from data_prep.sheets import contact_sheet
from editcore.backbones import Dino
from editcore.layers import signed
from editcore.randomness import Randomness
from editcore.run import Run
from editcore.shipping import export_network
from editcore.task import Batch, Due, Evaluation, Losses, Memory, Task, Update
from instamask.grabcut.config import GrabCutConfig
from instamask.grabcut.network import make_backbone, make_head
from instamask.grabcut.samples import BoxSampler
from instamask.outlines import cross_entropy, soft_iou, targets


def prepare(config: GrabCutConfig, dataset: Dataset) -> Callable[[], Task]:
    return partial(GrabCutTask, config, *hold_out(config.photos(dataset), config.held_out))


class GrabCutTask(Task):
    def __init__(self, config: GrabCutConfig, train: list[Record], held_out: list[Record]) -> None:
        self._config = config
        self._backbone, self._head, self._average = make_backbone(config), make_head(config), make_head(config)
        self._held_out = BoxSampler(held_out, config, augment=False)
        sampler = BoxSampler(train, config)

        self.sampler: Sampler = sampler
        self.updates = {"head": Update(self._head, config.optimizer, self._average, config.average_decay)}
        self.memories: dict[str, Memory] = {}
        self.facts = {"train photos": len(train), "train objects": len(sampler), "held-out photos": len(held_out)}

    def losses(self, batch: Batch, step: Tensor, random: Randomness, due: Due) -> Losses:
        entropies, ious, dropout = [], [], self._config.dropout
        for size in self._config.sizes:
            crop = signed(batch[str(size)][..., :3])
            kept = random.channel_dropout(crop.shape[0], Dino.WIDTH * len(self._config.blocks), dropout)
            logits = self._head(crop, self._backbone(crop), kept)
            target, weight = targets(batch[str(size)], logits.shape[1])
            entropies.append(cross_entropy(logits, target, weight))
            ious.append(soft_iou(tf.sigmoid(logits), target, weight))
        entropy, iou = tf.reduce_mean(entropies), tf.reduce_mean(ious)
        return Losses(
            {"head": entropy + self._config.soft_iou * (1 - iou)}, {"cross_entropy": entropy, "soft_iou": iou}, {}
        )

    def evaluate(self) -> Evaluation:
        ious, columns = [], []
        for position in range(min(len(self._held_out), 128)):
            layers = self._held_out(Draw(0, position))[str(max(self._config.sizes))]
            crop = signed(layers[None, ..., :3])
            mask = tf.cast(tf.sigmoid(self._average(crop, self._backbone(crop))) > self._config.threshold, tf.float32)
            ious.append(float(soft_iou(mask, *targets(layers[None], mask.shape[1]))))
            columns.append([layers[..., :3], mask[0, ..., 0].numpy(), layers[..., 3] / 255])
        iou = float(np.mean(ious))
        return Evaluation({"iou": iou}, -iou, contact_sheet(list(zip(*columns[:10], strict=True))))

    def export(self, run: Run) -> None:
        export_network(run, "head", GrabCutConfig, make_head)
