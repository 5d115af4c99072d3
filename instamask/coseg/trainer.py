"""`--task coseg`: given what a class's other photos share, outline the class in this one."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import tensorflow as tf
from tensorflow import Tensor
from tqdm import tqdm

from data_prep.errors import UserError
from data_prep.geometry import resized
from data_prep.images import photo_size
from data_prep.records import Dataset, Record, hold_out, shuffled
from data_prep.sampling import Draw, Sample, Sampler
from data_prep.sheets import contact_sheet
from editcore.backbones import Dino
from editcore.layers import signed
from editcore.randomness import Randomness
from editcore.run import Run
from editcore.shipping import export_network
from editcore.task import Batch, Due, Evaluation, Losses, Memory, Task, Update
from instamask.coseg.attention import AttentionNetwork
from instamask.coseg.config import CosegConfig
from instamask.coseg.direction import DirectionNetwork, unrelated_statistics
from instamask.coseg.networks import Network, features_of, make_backbone, make_network
from instamask.coseg.samples import Target, TargetSampler, targets_in
from instamask.outlines import cross_entropy, soft_iou, targets
from instamask.supervision import GROUP

Extras = Callable[[TargetSampler, int, Draw], Sample]
_SMALL_GROUP = 6  # the head also meets concepts from this few photos, in some of its samples
_LEAST_PRECISION = 0.3


def prepare(config: CosegConfig, dataset: Dataset) -> Callable[[], Task]:
    groups = config.groups(dataset)
    everything = targets_in(groups, config.smallest_share)
    photos = list({target.record.path: target.record for target in everything}.values())
    set_aside = {record.path for record in hold_out(photos, config.held_out)[1]}
    train, held_out = ([t for t in everything if (t.record.path in set_aside) == side] for side in (False, True))
    if config.network == "attention":
        return partial(CosegTask, config, train, held_out, _partner, ())
    directions = Directions(config, photos, [group for _, group in groups])
    if not (train := list(filter(directions.points_at, train))):
        raise UserError(f"No class's direction points at its masks in {dataset.root}, so there is nothing to learn.")
    return partial(CosegTask, config, train, held_out, directions.extras, directions.statistics)


def _partner(sampler: TargetSampler, index: int, draw: Draw) -> Sample:
    """Another photo of the class, if there is one."""
    kin = np.arange(*np.searchsorted(sampler.groups, sampler.groups[index] + np.arange(2)))
    return {"partner": sampler.layers(draw.rng.choice(kin[kin != index]) if len(kin) > 1 else index)}


class Directions:
    """The cached features of the masked photos, their statistics, and each class's concepts."""

    def __init__(self, config: CosegConfig, photos: Sequence[Record], groups: Sequence[Sequence[Record]]) -> None:
        paths, network = [record.path for record in photos], DirectionNetwork(config)
        features = partial(features_of, config=config, backbone=make_backbone(config, network))
        self._files = dict(zip(paths, features(paths, config.size), strict=True))
        self.statistics = unrelated_statistics(map(np.load, features(paths, config.group_size)), config.ridge)
        _assign(network, self.statistics)
        self._concepts = []
        for group in tqdm(groups, "Studying classes", unit="class", mininterval=1):
            studied = features([record.path for record in shuffled(group)[:GROUP]], config.group_size)
            self._concepts.append((network.concept(studied), network.concept(studied[:_SMALL_GROUP])))

    def points_at(self, target: Target) -> bool:
        """Whether the concept finds something of the mask. From the others, a head would only learn to hold back."""
        record, name, group = target
        scores = DirectionNetwork.scores(np.load(self._files[record.path])[None], self._concepts[group][0][None])
        marked = (scores := scores.numpy()[0, ..., 0]) > scores.max() / 2
        mask = resized((record.mask(name, *photo_size(record.path)) == 1).astype(np.float32), *marked.shape)
        return bool(marked.any() and mask[marked].mean() > _LEAST_PRECISION)

    def extras(self, sampler: TargetSampler, index: int, draw: Draw) -> Sample:
        record, _, group = sampler.targets[index]
        return {"features": np.load(self._files[record.path]), "concept": self._concepts[group][draw.chance(0.15)]}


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
        self._config, self._network, self._average = config, make_network(config), make_network(config)
        _assign(self._network, statistics)
        size = config.size if config.network == "attention" else 8 * config.size // Dino.PATCH
        self._held_out = TargetSampler(held_out, size, extras)
        self._outline = tf.function(partial(_outline, self._average), autograph=False)

        self.sampler: Sampler = TargetSampler(train, size, extras)
        self.updates = {"network": Update(self._network, config.optimizer, self._average, config.average_decay)}
        self.memories: dict[str, Memory] = {}
        self.facts = {
            "classes": len({t.group for t in train}),
            "train masks": len(train),
            "held-out masks": len(held_out),
        }

    def losses(self, batch: Batch, step: Tensor, random: Randomness, due: Due) -> Losses:
        kept = random.channel_dropout(batch["layers"].shape[0], Dino.WIDTH, self._config.dropout)
        logits, layers = _outline(self._network, batch, kept)
        target, weight = targets(layers, logits.shape[1])
        entropy, iou = cross_entropy(logits, target, weight), soft_iou(tf.sigmoid(logits), target, weight)
        total = entropy + self._config.soft_iou * (1 - iou)
        return Losses({"network": total}, {"cross_entropy": entropy, "soft_iou": iou}, {})

    def evaluate(self) -> Evaluation:
        ious, columns = [], []
        for index in range(min(len(self._held_out.targets), 128)):
            sample = self._held_out.sample(index, Draw(0, index))
            logits, layers = (part[:1] for part in self._outline({key: value[None] for key, value in sample.items()}))
            mask = tf.cast(tf.sigmoid(logits) > self._config.threshold, tf.float32)
            ious.append(float(soft_iou(mask, *targets(layers, mask.shape[1]))))
            columns.append([sample["layers"][..., :3], mask[0, ..., 0].numpy(), sample["layers"][..., 3] / 255])
        iou, shown = float(np.mean(ious)), columns[:: -(-len(columns) // 10)]
        return Evaluation({"iou": iou}, -iou, contact_sheet(list(zip(*shown, strict=True))))

    def export(self, run: Run) -> None:
        export_network(run, "network", CosegConfig, make_network)


def _outline(network: Network, batch: Batch, keep: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """Logits, and the layers that they are for. Under attention, each photo of a pair gets the other's."""
    if isinstance(network, AttentionNetwork):
        layers = tf.concat([batch["layers"], batch["partner"]], axis=0)
        features = network.encoder(signed(layers[..., :3]))[-1]
        return network(None, features, tf.concat(tf.split(network.attention(features), 2)[::-1], axis=0)), layers
    return network(signed(batch["layers"][..., :3]), batch["features"], batch["concept"], keep), batch["layers"]
