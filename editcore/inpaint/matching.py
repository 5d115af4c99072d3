"""Matching each cell of a filled picture to a known part of it, on a grid of 32 × 32 cells.

Pictures are float [side, side, 3] in 0 to 255, and a hole [side, side, 1] is 1 where the picture is made up.
"""

import itertools

import numpy as np
import tensorflow as tf
from tensorflow import Tensor

from editcore.imageops.detail import cell_places, gaussian_blur, patch_distances, patch_features
from editcore.imageops.morphology import dilate
from editcore.imageops.resize import resize_bilinear

CELLS = 32
_CELL, _PATCH, _MARGIN = 4, 8, 3  # in pixels of the copy that is matched
_PATCH_WEIGHT, _GRAIN_WEIGHT, _DISTANCE_WEIGHT = 0.56, 90.0, 270.0
_COHERENCE, _ROUNDS = 0.75, 3  # a match's cost is multiplied by this for each neighbour that it continues
_REACH, _LIKENESS = 1.0, 5.0  # in cells and in levels, of the known cells that `spread` draws on
_TINT_BLUR = 0.7  # in cells
_FADES = 85  # the tint fades in from the hole's rim, under a blur of the picture's side over this


class Cells:
    def __init__(self, picture: Tensor, hole: Tensor) -> None:
        near = dilate(tf.sign(resized(hole, CELLS * _CELL)), _MARGIN)
        self.known = tf.reshape(tf.nn.max_pool2d(near[None], _CELL, _CELL, "VALID"), [-1]) == 0
        self.colours = tf.reshape(resized(picture, CELLS), [-1, 3])
        self._patches = _PATCH_WEIGHT * patch_features(resized(picture, CELLS * _CELL), _PATCH, _CELL)
        self._distances = tf.sqrt(patch_distances(cell_places(CELLS), cell_places(CELLS)))

    def spread(self, values: Tensor) -> Tensor:
        """[cells², 1]: each cell that is not known takes the mean of those that are near it, and like it in colour."""
        costs = self._distances / _REACH + tf.sqrt(patch_distances(self.colours, self.colours)) / _LIKENESS
        known, weights = self.known[:, None], tf.nn.softmax(tf.where(self.known, -costs, -1e6))
        return tf.where(known, values, tf.matmul(weights, tf.where(known, values, 0.0)))

    def matches(self, log_grain: Tensor | None = None) -> Tensor:
        """For each cell, the index of a known one that is alike and near and, given its `log_grain`, as grainy.

        Scaled down, fine print or a fence looks like a plain wall, and only its grain tells (Newson et al., 2017).
        Neighbours favour the same move, so that pieces are copied whole (Ashikhmin, 2001).
        """
        features = self._patches if log_grain is None else tf.concat([self._patches, _GRAIN_WEIGHT * log_grain], 1)
        costs = patch_distances(features, features) + tf.round(_DISTANCE_WEIGHT * self._distances)
        costs, discounts = tf.where(self.known, costs, np.inf), np.float32(_COHERENCE ** np.arange(9))
        steps = [down * CELLS + across for down, across in itertools.product((-1, 0, 1), repeat=2) if down or across]
        neighbours = (tf.range(CELLS**2)[:, None] + steps) % CELLS**2
        best = matches = tf.argmin(costs, axis=1, output_type=tf.int32)
        for _ in range(_ROUNDS):
            offered = tf.concat([best[:, None], (tf.gather(matches, neighbours) - steps) % CELLS**2], axis=1)
            votes = tf.math.count_nonzero(offered[:, :, None] == offered[:, None, 1:], axis=2)
            discounted = tf.gather(costs, offered, batch_dims=1) * tf.gather(discounts, votes)
            matches = tf.gather(offered, tf.argmin(discounted, axis=1), batch_dims=1)
        return matches


def without_bleeding(picture: Tensor, hole: Tensor) -> Tensor:
    """Each cell takes its match's chroma, so that a blend of grass and sand becomes the one or the other."""
    cells, side = Cells(picture, hole), picture.shape[0]
    change = tf.reshape(tf.gather(cells.colours, cells.matches()) - cells.colours, [CELLS, CELLS, 3])
    tint = resized(gaussian_blur(change - tf.reduce_mean(change, axis=-1, keepdims=True), _TINT_BLUR), side)
    inside = hole * tf.nn.relu(2 * gaussian_blur(hole, side / _FADES) - 1)
    return picture + tf.cast(tf.reduce_any(cells.known), tf.float32) * inside * tint


def resized(image: Tensor, side: int) -> Tensor:
    return resize_bilinear(image[None], side)[0]
