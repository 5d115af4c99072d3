"""`--task grabcut`: objects cropped by a jittered box; cross-entropy plus soft IoU, at several input sizes at once."""

from collections.abc import Callable, Sequence
from functools import partial

import cv2
import numpy as np
import tensorflow as tf
from tensorflow import Tensor

from data_prep.geometry import bounding_box, crop_padded, resize_area
from data_prep.images import read_photo
from data_prep.records import Dataset, Record, hold_out
from data_prep.sampling import Draw, Sample, Sampler, colour_jitter
from editbase.sheets import contact_sheet
from editbase.store import disk_cached
from editcore.imageops.pixels import normalize
from editcore.nn.backbones import Dino
from editcore.nn.randomness import StatelessRng
from editcore.run import Run
from editcore.segment.grabcut.config import GrabCutConfig
from editcore.segment.grabcut.networks import make_backbone, make_head
from editcore.segment.losses import cross_entropy, resolve_void, soft_iou, targets
from editcore.training.task import Batch, Due, Evaluation, Losses, Memory, Task, Update, export_network


class BoxSampler:
    """A sample holds another object for each size: uint8 [size, size, 5], of RGB, the target and the loss weight."""

    def __init__(self, records: Sequence[Record], config: GrabCutConfig, *, augment: bool = True) -> None:
        self._config, self._augment = config, augment
        self._objects = [
            (record, number)
            for record in records
            for number, instance in enumerate(record.instances)
            if instance.segmentation and not instance.crowd
        ]
        self._layers = disk_cached(self._read)

    def __len__(self) -> int:
        return len(self._objects)

    def __call__(self, draw: Draw) -> Sample:
        return {
            str(size): self._crop(self._layers(draw.index(len(self), stream)), size, draw)
            for stream, size in enumerate(self._config.sizes)
        }

    def _read(self, index: int) -> np.ndarray:
        """The object with ample room around it: its pixels, and its target and weight."""
        record, number = self._objects[index]
        photo, instance = read_photo(record.path).pixels, record.instances[number]
        assert instance.segmentation
        target, weight = resolve_void(instance.segmentation.draw(*photo.shape[:2]))
        x0, y0, x1, y1 = map(round, instance.box)
        room = max(x1 - x0, y1 - y0) // 2 + 8
        around = np.s_[max(y0 - room, 0) : y1 + room, max(x0 - room, 0) : x1 + room]
        return np.dstack([photo[around], target[around], weight[around]])

    def _crop(self, layers: np.ndarray, size: int, draw: Draw) -> np.ndarray:
        rng, (height, width), planes = draw.rng, layers.shape[:2], cv2.split(layers)
        image, labels = cv2.merge(planes[:3]), cv2.merge(planes[3:])
        if self._augment and draw.chance(0.5):
            turn = cv2.getRotationMatrix2D((width / 2, height / 2), rng.uniform(-20, 20), 1)
            image = cv2.warpAffine(image, turn, (width, height), borderMode=cv2.BORDER_REFLECT)
            labels = cv2.warpAffine(labels, turn, (width, height))
        solid = labels[..., 0] > 127
        box = np.array(bounding_box(solid) if solid.any() else (0, 0, width, height), float)
        sides = np.tile(box[2:] - box[:2], 2)
        if self._augment:  # people draw boxes loose more often than tight
            slack = np.maximum(rng.normal(0.3, 1, 4), -1.5) * self._config.jitter * rng.random() ** 2
            box += slack * sides * (-1, -1, 1, 1)
        x0, y0, x1, y1 = np.round(box + self._config.margin * np.tile(box[2:] - box[:2], 2) * (-1, -1, 1, 1)).astype(
            int
        )
        window = (x0, y0, max(x1, x0 + 1), max(y1, y0 + 1))
        image, labels = crop_padded(image, window), crop_padded(labels, window)
        if self._augment:
            if draw.chance(0.5) and (scale := rng.uniform(0.2, 0.8) * size / max(image.shape[:2])) < 1:
                image = resize_area(image, *(max(round(side * scale), 4) for side in image.shape[:2]))
            image = colour_jitter(image, draw, 1.3)
            if draw.chance(0.5):
                image, labels = cv2.flip(image, 1), cv2.flip(labels, 1)
        return cv2.merge([*cv2.split(resize_area(image, size, size)), *cv2.split(cv2.resize(labels, (size, size)))])


def prepare(config: GrabCutConfig, dataset: Dataset) -> Callable[[], Task]:
    return partial(GrabCutTask, config, *hold_out(config.photos(dataset), config.held_out))


class GrabCutTask(Task):
    def __init__(self, config: GrabCutConfig, train: list[Record], held_out: list[Record]) -> None:
        self._config = config
        self._backbone, self._head, self._ema = make_backbone(config), make_head(config), make_head(config)
        self._held_out = BoxSampler(held_out, config, augment=False)
        sampler = BoxSampler(train, config)

        self.sampler: Sampler = sampler
        self.updates = {"head": Update(self._head, config.optimizer, self._ema, config.average_decay)}
        self.memories: dict[str, Memory] = {}
        self.data_stats = {"train photos": len(train), "train objects": len(sampler), "held-out photos": len(held_out)}

    def losses(self, batch: Batch, step: Tensor, random: StatelessRng, due: Due) -> Losses:
        entropies, ious, dropout = [], [], self._config.dropout
        for size in self._config.sizes:
            crop = normalize(batch[str(size)][..., :3])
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
            crop = normalize(layers[None, ..., :3])
            mask = tf.cast(tf.sigmoid(self._ema(crop, self._backbone(crop))) > self._config.threshold, tf.float32)
            ious.append(float(soft_iou(mask, *targets(layers[None], mask.shape[1]))))
            columns.append([layers[..., :3], mask[0, ..., 0].numpy(), layers[..., 3] / 255])
        iou = float(np.mean(ious))
        sheet, rows = contact_sheet(list(zip(*columns[:10], strict=True))), ["Crop", "Predicted mask", "True mask"]
        return Evaluation({"iou": iou}, -iou, sheet, sheet_rows=rows, scored_by=["iou"])

    def export(self, run: Run) -> None:
        export_network(run, "head", GrabCutConfig, make_head)
