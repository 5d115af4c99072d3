"""`--task boxhead`: GIoU loss on the patches of each boxed object, which Deep GrabCut tells from its background."""

from collections.abc import Callable, Sequence
from functools import partial

import cv2
import numpy as np
import tensorflow as tf
from tensorflow import Tensor

from data_prep.images import photo_size
from data_prep.records import Dataset, Record, hold_out
from data_prep.sampling import Draw, Sample, Sampler
from editbase.sheets import contact_sheet
from editcore.nn.backbones import Dino
from editcore.nn.features import dino_features, read_square
from editcore.nn.randomness import StatelessRng
from editcore.run import Run
from editcore.segment.boxes import box_iou, generalized_iou
from editcore.segment.boxhead.config import BoxHeadConfig
from editcore.segment.boxhead.network import BoxHead, PatchBoxes
from editcore.segment.losses import cross_entropy
from editcore.segment.patches import PatchMasks, size_weights
from editcore.segment.sources import CoarseGrabCutMasks
from editcore.training.task import Batch, Due, Evaluation, Losses, Memory, Task, Update, export_network

_MAX_HELD_OUT, _SHOWN = 160, 8


class BoxedPhotos:
    """A sample has DINO's "features" [blocks, side, side, 384], and for each patch [side, side, ...]:

    the "boxes" of the object that covers most of it, that box's "weight", and the share that any object "covers".
    """

    def __init__(self, records: Sequence[Record], config: BoxHeadConfig) -> None:
        self.records, self._sizes = records, [photo_size(record.path) for record in records]
        self._features = dino_features([record.path for record in records], config.blocks, config.size)
        self._masks = PatchMasks(records, CoarseGrabCutMasks(), config.size // Dino.PATCH)

    def __getitem__(self, number: int) -> Sample:
        shares, instances = self._masks.shares(number), self._masks.instances[number]
        boxes = np.array([one.box for one in instances], np.float32) / np.tile(self._sizes[number][::-1], 2)
        weights, owners = size_weights(shares) * [not one.crowd for one in instances], shares.argmax(axis=-1)
        return {
            "features": np.stack([np.load(file) for file in self._features[number]]),
            "boxes": boxes.clip(0, 1).astype(np.float32)[owners],
            "weight": shares.max(axis=-1) * weights[owners],
            "covers": shares.sum(axis=-1),
        }

    def __call__(self, draw: Draw) -> Sample:
        """Half are mirrored. Mirroring the features is nearly that of the photo, and costs no pass of DINO."""
        sample = self[draw.index(len(self.records))]
        if draw.chance(0.5):
            return sample
        mirrored = {key: np.flip(maps, 2 if key == "features" else 1) for key, maps in sample.items()}
        return mirrored | {"boxes": np.abs(mirrored["boxes"][..., [2, 1, 0, 3]] - np.array([1, 0, 1, 0], np.float32))}


def prepare(config: BoxHeadConfig, dataset: Dataset) -> Callable[[], Task]:
    train, held_out = hold_out(config.photos(dataset), config.held_out)
    return partial(BoxHeadTask, config, BoxedPhotos(train, config), BoxedPhotos(held_out[:_MAX_HELD_OUT], config))


def box_losses(predicted: PatchBoxes, batch: Batch) -> dict[str, Tensor]:
    def weighted_mean(values: Tensor) -> Tensor:
        return tf.reduce_sum(batch["weight"] * values) / tf.maximum(tf.reduce_sum(batch["weight"]), 1.0)

    iou = tf.stop_gradient(box_iou(predicted.boxes, batch["boxes"]))
    return {
        "giou": 1 - weighted_mean(generalized_iou(predicted.boxes, batch["boxes"])),
        "quality": cross_entropy(predicted.quality, iou, batch["weight"]),
        "objectness": cross_entropy(predicted.objectness, batch["covers"], 1 + 4 * batch["weight"]),
        "iou": weighted_mean(iou),
    }


class BoxHeadTask(Task):
    def __init__(self, config: BoxHeadConfig, train: BoxedPhotos, held_out: BoxedPhotos) -> None:
        self._config, self._held_out, self._head, self._ema = config, held_out, BoxHead(config), BoxHead(config)
        self._predict = tf.function(lambda features: self._ema(tf.unstack(features[:, None])), autograph=False)

        self.sampler: Sampler = train
        self.updates = {"head": Update(self._head, config.optimizer, self._ema, config.average_decay)}
        self.memories: dict[str, Memory] = {}
        self.data_stats = {"train photos": len(train.records), "held-out photos": len(held_out.records)}

    def losses(self, batch: Batch, step: Tensor, random: StatelessRng, due: Due) -> Losses:
        config, features = self._config, tf.unstack(tf.cast(batch["features"], tf.float32), axis=1)
        kept = random.channel_dropout(features[0].shape[0], Dino.WIDTH * len(features), config.dropout)
        terms = box_losses(self._head(features, kept), batch)
        total = terms["giou"] + config.quality * terms["quality"] + config.objectness * terms["objectness"]
        return Losses({"head": total}, terms, {})

    def evaluate(self) -> Evaluation:
        ious, pictures = [], []
        for number, record in enumerate(self._held_out.records):
            sample = self._held_out[number]
            predicted = self._predict(sample["features"].astype(np.float32))
            ious.append(float(box_losses(predicted, {key: maps[None] for key, maps in sample.items()})["iou"]))
            if number < _SHOWN:
                pictures.append(_drawn(record, predicted.boxes[0].numpy()[sample["covers"] > 0.5]))
        iou, sheet = float(np.mean(ious)), contact_sheet([pictures], 224)
        return Evaluation({"iou": iou}, -iou, sheet, sheet_rows=["Predicted boxes"], scored_by=["iou"])

    def export(self, run: Run) -> None:
        export_network(run, "head", BoxHeadConfig, BoxHead)


def _drawn(record: Record, boxes: np.ndarray) -> np.ndarray:
    picture = read_square(record.path, 224)
    for x0, y0, x1, y1 in (224 * boxes).astype(int).tolist():
        cv2.rectangle(picture, (x0, y0), (x1, y1), (255, 0, 110))
    return picture
