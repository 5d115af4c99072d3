"""Which real objects translations should look like, and which of them each source object is drawn towards.

Photos come unpaired, and a few thousand adversarial samples teach texture but not anatomy. So each source object is
given a partner of the other class with a similar silhouette. The generator never sees it; it is only a target.
"""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf
from scipy.optimize import linear_sum_assignment
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from data_prep.geometry import resize_area
from editcore.imageops.pixels import normalize
from editcore.imageops.resize import resize_bilinear
from editcore.nn.backbones import Dino
from instamask.training.samples import Cutout

_FEWEST = 16
_COMMON, _NEIGHBOURS = 0.85, 4
_GROUP = 2048  # sources and targets matched at once, which keeps the cost linear in their numbers


def exemplars(cutouts: Sequence[Cutout], share: float, dino: Dino) -> list[Cutout]:
    """The most typical `share` of the whole objects, less the rarest poses.

    Where the whole ones are under 16, the most typical others join them.
    """
    whole = [cutout for cutout in cutouts if cutout.whole]
    candidates = whole if len(whole) >= _FEWEST else cutouts
    ranked = sorted(most_typical(candidates, dino), key=lambda cutout: not cutout.whole)
    return in_common_poses(ranked[: max(round(share * len(whole)), _FEWEST)])


def in_common_poses(cutouts: Sequence[Cutout]) -> list[Cutout]:
    """Without those whose silhouettes are furthest from their nearest neighbours.

    A generator blends a rare pose with the common one: a few grazing giraffes give the others a second neck.
    """
    if len(cutouts) <= _FEWEST:
        return list(cutouts)
    silhouettes = _silhouettes(cutouts)
    distances, _ = KDTree(silhouettes).query(silhouettes, [_NEIGHBOURS + 1])
    kept = np.argsort(distances[:, 0], kind="stable")[: max(round(_COMMON * len(cutouts)), _FEWEST)]
    return [cutouts[index] for index in np.sort(kept)]


def most_typical(cutouts: Sequence[Cutout], dino: Dino) -> list[Cutout]:
    """All of them, the nearest to their mean first."""
    embeddings = np.concatenate(
        [_embeddings(cutouts[start : start + 16], dino) for start in range(0, len(cutouts), 16)]
    )
    return [cutouts[index] for index in np.argsort(-embeddings @ embeddings.mean(axis=0), kind="stable")]


def assign_partners(sources: Sequence[Cutout], targets: Sequence[Cutout]) -> np.ndarray:
    """For each source, a target's index: the assignment of silhouettes of least cost that uses all targets evenly."""
    partners, silhouettes = [], _silhouettes(targets)
    for start in range(0, len(sources), _GROUP):
        offered = np.sort((start + np.arange(min(_GROUP, len(targets)))) % len(targets))
        cost = cdist(_silhouettes(sources[start : start + _GROUP]), silhouettes[offered], "sqeuclidean")
        copies = -(-len(cost) // len(offered))
        partners.append(offered[linear_sum_assignment(np.tile(cost, copies))[1] % len(offered)])
    return np.concatenate(partners)


def _silhouettes(cutouts: Sequence[Cutout]) -> np.ndarray:
    return np.stack([resize_area(np.asarray(cutout.front)[..., 3], 18, 18).ravel() for cutout in cutouts]) / 255


def _embeddings(cutouts: Sequence[Cutout], dino: Dino) -> np.ndarray:
    """[cutouts, 384]: the unit-length mean features of each object, alone on grey."""
    layers = resize_bilinear(normalize(np.stack([np.asarray(cutout.front) for cutout in cutouts])), 9 * Dino.PATCH)
    opacity = (layers[..., 3:] + 1) / 2
    (features,) = dino(layers[..., :3] * opacity)
    return tf.math.l2_normalize(tf.reduce_sum(features * resize_bilinear(opacity, 9), axis=[1, 2]), axis=-1).numpy()
