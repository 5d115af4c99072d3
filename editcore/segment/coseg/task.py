"""`--task coseg`: given the prototype of a class, from its other photos, segment the class in this one."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import tensorflow as tf
from tensorflow import Tensor
from tqdm import tqdm

from data_prep.geometry import resize_area
from data_prep.images import photo_size
from data_prep.records import Dataset, Record, hold_out, in_hash_order
from data_prep.sampling import Draw, Sample, Sampler
from editbase.errors import UserError
from editbase.sheets import contact_sheet
from editbase.store import disk_cached
from editcore.imageops.pixels import normalize
from editcore.nn.backbones import Dino
from editcore.nn.features import read_square
from editcore.nn.randomness import StatelessRng
from editcore.run import Run
from editcore.segment.coseg import GROUP
from editcore.segment.coseg.config import CosegConfig
from editcore.segment.coseg.networks import (
    AttentionNetwork,
    Network,
    PrototypeNetwork,
    features_of,
    make_backbone,
    make_network,
    whitening_statistics,
)
from editcore.segment.losses import cross_entropy, resolve_void, soft_iou, targets
from editcore.training.task import Batch, Due, Evaluation, Losses, Memory, Task, Update, export_network

_SMALL_GROUP = 6  # the head also meets prototypes from this few photos, in some of its samples
_MIN_PRECISION = 0.3


class Target(NamedTuple):
    record: Record
    name: str
    group: int
    """The place of its class among the config's groups."""


def targets_in(groups: Sequence[tuple[str, Sequence[Record]]], smallest_share: float) -> list[Target]:
    return [
        Target(record, name, number)
        for number, (name, photos) in enumerate(groups)
        for record in photos
        if record.has_masks(name) and np.mean(record.mask(name, *photo_size(record.path)) == 1) > smallest_share
    ]


class TargetSampler:
    """Gives "layers", uint8 [size, size, 5], of RGB, the target and the loss weight; and whatever `extras` adds.

    A class is drawn by the square root of its number of photos, so that people do not crowd out the rest.
    """

    def __init__(
        self, targets: Sequence[Target], size: int, extras: Callable[[TargetSampler, int, Draw], Sample]
    ) -> None:
        self.targets, self._size, self._extras = targets, size, extras
        self.groups = np.array([target.group for target in targets])  # rising
        self._chance_so_far = np.cumsum(np.bincount(self.groups)[self.groups] ** -0.5)
        self.layers = disk_cached(self._read)

    def __call__(self, draw: Draw) -> Sample:
        index = np.searchsorted(self._chance_so_far, draw.rng.random() * self._chance_so_far[-1])
        sample, flipped = self.sample(int(index), draw), draw.chance(0.5)
        return {key: value[:, ::-1] if flipped and value.ndim == 3 else value for key, value in sample.items()}

    def sample(self, index: int, draw: Draw) -> Sample:
        return {"layers": self.layers(index)} | self._extras(self, index, draw)

    def _read(self, index: int) -> np.ndarray:
        record, name, _ = self.targets[index]
        labels = np.dstack(resolve_void(record.mask(name, *photo_size(record.path))))
        return np.dstack([read_square(record.path, self._size), resize_area(labels, self._size, self._size)])


Extras = Callable[[TargetSampler, int, Draw], Sample]


def prepare(config: CosegConfig, dataset: Dataset) -> Callable[[], Task]:
    groups = config.groups(dataset)
    everything = targets_in(groups, config.smallest_share)
    photos = list({target.record.path: target.record for target in everything}.values())
    set_aside = {record.path for record in hold_out(photos, config.held_out)[1]}
    train, held_out = ([t for t in everything if (t.record.path in set_aside) == side] for side in (False, True))
    if config.network == "attention":
        return partial(CosegTask, config, train, held_out, _partner, ())
    prototypes = Prototypes(config, photos, [group for _, group in groups])
    if not (train := list(filter(prototypes.points_at, train))):
        raise UserError(f"No class's prototype points at its masks in {dataset.root}, so there is nothing to learn.")
    return partial(CosegTask, config, train, held_out, prototypes.extras, prototypes.statistics)


def _partner(sampler: TargetSampler, index: int, draw: Draw) -> Sample:
    """Another photo of the class, if there is one."""
    same_class = np.arange(*np.searchsorted(sampler.groups, sampler.groups[index] + np.arange(2)))
    return {
        "partner": sampler.layers(draw.rng.choice(same_class[same_class != index]) if len(same_class) > 1 else index)
    }


class Prototypes:
    """The cached features of the masked photos, their statistics, and each class's prototypes."""

    def __init__(self, config: CosegConfig, photos: Sequence[Record], groups: Sequence[Sequence[Record]]) -> None:
        paths, network = [record.path for record in photos], PrototypeNetwork(config)
        features = partial(features_of, config=config, backbone=make_backbone(config, network))
        self._files = dict(zip(paths, features(paths, config.size), strict=True))
        self.statistics = whitening_statistics(map(np.load, features(paths, config.group_size)), config.ridge)
        _assign(network, self.statistics)
        self._prototypes = []
        for group in tqdm(groups, "Computing prototypes", unit="class", mininterval=1):
            studied = features([record.path for record in in_hash_order(group)[:GROUP]], config.group_size)
            self._prototypes.append((network.prototype(studied), network.prototype(studied[:_SMALL_GROUP])))

    def points_at(self, target: Target) -> bool:
        """Whether the prototype finds something of the mask. From the others, a head would only learn to hold back."""
        record, name, group = target
        scores = PrototypeNetwork.scores(np.load(self._files[record.path])[None], self._prototypes[group][0][None])
        marked = (scores := scores.numpy()[0, ..., 0]) > scores.max() / 2
        mask = resize_area((record.mask(name, *photo_size(record.path)) == 1).astype(np.float32), *marked.shape)
        return bool(marked.any() and mask[marked].mean() > _MIN_PRECISION)

    def extras(self, sampler: TargetSampler, index: int, draw: Draw) -> Sample:
        record, _, group = sampler.targets[index]
        return {"features": np.load(self._files[record.path]), "prototype": self._prototypes[group][draw.chance(0.15)]}


def _assign(network: Network, statistics: Sequence[np.ndarray]) -> None:
    for variable, value in zip(network.non_trainable_weights, statistics, strict=True):
        variable.assign(value.astype(np.float32))


class CosegTask(Task):
    def __init__(
        self,
        config: CosegConfig,
        train: list[Target],
        held_out: list[Target],
        extras: Extras,
        statistics: Sequence[np.ndarray],
    ) -> None:
        self._config, self._network, self._ema = config, make_network(config), make_network(config)
        _assign(self._network, statistics)
        size = config.size if config.network == "attention" else 8 * config.size // Dino.PATCH
        self._held_out = TargetSampler(held_out, size, extras)
        self._predict = tf.function(partial(_predict, self._ema), autograph=False)

        self.sampler: Sampler = TargetSampler(train, size, extras)
        self.updates = {"network": Update(self._network, config.optimizer, self._ema, config.average_decay)}
        self.memories: dict[str, Memory] = {}
        self.data_stats = {
            "classes": len({t.group for t in train}),
            "train masks": len(train),
            "held-out masks": len(held_out),
        }

    def losses(self, batch: Batch, step: Tensor, random: StatelessRng, due: Due) -> Losses:
        kept = random.channel_dropout(batch["layers"].shape[0], Dino.WIDTH, self._config.dropout)
        logits, layers = _predict(self._network, batch, kept)
        target, weight = targets(layers, logits.shape[1])
        entropy, iou = cross_entropy(logits, target, weight), soft_iou(tf.sigmoid(logits), target, weight)
        total = entropy + self._config.soft_iou * (1 - iou)
        return Losses({"network": total}, {"cross_entropy": entropy, "soft_iou": iou}, {})

    def evaluate(self) -> Evaluation:
        ious, columns = [], []
        for index in range(min(len(self._held_out.targets), 128)):
            sample = self._held_out.sample(index, Draw(0, index))
            logits, layers = (part[:1] for part in self._predict({key: value[None] for key, value in sample.items()}))
            mask = tf.cast(tf.sigmoid(logits) > self._config.threshold, tf.float32)
            ious.append(float(soft_iou(mask, *targets(layers, mask.shape[1]))))
            columns.append([sample["layers"][..., :3], mask[0, ..., 0].numpy(), sample["layers"][..., 3] / 255])
        iou, shown = float(np.mean(ious)), columns[:: -(-len(columns) // 10)]
        sheet, rows = contact_sheet(list(zip(*shown, strict=True))), ["Photo", "Predicted mask", "True mask"]
        return Evaluation({"iou": iou}, -iou, sheet, sheet_rows=rows, scored_by=["iou"])

    def export(self, run: Run) -> None:
        export_network(run, "network", CosegConfig, make_network)


def _predict(network: Network, batch: Batch, keep: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """Logits, and the layers that they are for. Under attention, each photo of a pair gets the other's."""
    if isinstance(network, AttentionNetwork):
        layers = tf.concat([batch["layers"], batch["partner"]], axis=0)
        features = network.encoder(normalize(layers[..., :3]))[-1]
        return network(None, features, tf.concat(tf.split(network.attention(features), 2)[::-1], axis=0)), layers
    return network(normalize(batch["layers"][..., :3]), batch["features"], batch["prototype"], keep), batch["layers"]
