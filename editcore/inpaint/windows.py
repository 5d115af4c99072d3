"""The windows in which a hole is filled: each part of it gets the scale that its size and its thickness need.

A compact object has one window around it. A wire or a scatter of specks has many small ones, thick parts first. All of
this is worked out on a grid of at most 256 cells a side, so the number of windows is bounded.
"""

from typing import NamedTuple

import tensorflow as tf
from tensorflow import Tensor

from editcore.imageops.crops import image_size, mask_bounds
from editcore.imageops.morphology import cell_shares, connected_components, dilate

_CONTEXT = 1.6  # a window's side over its part's length, at most
_SLENDER = 16  # and over its part's thickness; thickness under a cell counts as one
_RADII = (1, 2, 3, 5, 8)  # in cells, of the squares that thickness is measured with
_CORE = 0.75  # the share of a window's side that is filled; the rest is context
_LIMBS, _NEIGHBOURS = 4.0, 1.5  # how much coarser than they ask for a part's limbs, and other parts, are filled with it


class Window(NamedTuple):
    """A point or a size is int32 [2]: the row, then the column."""

    start: Tensor
    size: Tensor
    own: Tensor
    """Boolean, on the grid over the photo: the cells whose part of the hole it fills."""
    unfilled: Tensor
    """The same, with those that later windows fill."""


class Windows:
    """For a boolean `hole` [height, width], and a network that sees `least` pixels a side."""

    def __init__(self, hole: Tensor, least: int) -> None:
        shares = cell_shares(hole)
        self._size, self._parts = image_size(hole), connected_components(shares[..., 0] > 0, reach=2)
        self._cell = tf.cast(self._size / image_size(shares), tf.float32)
        self._centres = (tf.cast(tf.where(tf.ones_like(self._parts)), tf.float32) + 0.5) * self._cell
        self._measure(tf.cast(shares > 0.5, tf.float32), least)
        owners, self._places = tf.while_loop(
            lambda owners, _: tf.reduce_any(owners < 0),
            self._add_window,
            (-tf.sign(tf.reshape(self._parts, [-1])), tf.zeros([0, 2, 2], tf.int32)),
            (tf.TensorShape([None]), tf.TensorShape([None, 2, 2])),
        )
        self._owners, self.count = tf.reshape(owners, tf.shape(self._parts)), tf.shape(self._places)[0]

    def __getitem__(self, number: Tensor) -> Window:
        own, unfilled = ((self._parts > 0) & cells for cells in (self._owners == number, self._owners >= number))
        return Window(self._places[number, 0], self._places[number, 1], own, unfilled)

    def _measure(self, solid: Tensor, least: int) -> None:
        """For each cell, the corners of its part's thick cells, and the side of the window that it asks for."""
        near = [(2 * radius + 1) * dilate(1 - dilate(1 - solid, radius), 2 * radius + 1) for radius in _RADII]
        thickness, parts = tf.reshape(tf.reduce_max(near, axis=0), [-1]), tf.reshape(self._parts, [-1])
        thick, count = tf.where(thickness > 0, parts, -1), tf.reduce_max(parts) + 1
        self._first, self._last = (
            tf.where(thickness[:, None] > 0, tf.gather(extreme(self._centres, thick, count), parts), self._centres)
            for extreme in (tf.math.unsorted_segment_min, tf.math.unsorted_segment_max)
        )
        cell, length = tf.reduce_max(self._cell), tf.reduce_max(self._last - self._first + self._cell, axis=1)
        sides = tf.maximum(tf.minimum(_CONTEXT * length, _SLENDER * cell * thickness), _SLENDER * cell)
        self._sides = tf.maximum(tf.minimum(sides, tf.cast(tf.reduce_max(self._size), tf.float32)), least)

    def _add_window(self, owners: Tensor, places: Tensor) -> tuple[Tensor, Tensor]:
        """`owners` [cells] has each cell's window, and -1 on those that wait. The one that asks for most is served."""
        seed = tf.argmax(tf.where(owners < 0, self._sides, 0.0), output_type=tf.int32)
        side, point, parts = self._sides[seed], self._centres[seed], tf.reshape(self._parts, [-1])
        fitting = (owners < 0) & (self._sides * tf.where(parts == parts[seed], _LIMBS, _NEIGHBOURS) >= side)
        core = _CORE * side

        near = fitting & tf.reduce_all(tf.abs(self._centres - point) < core, axis=1)
        middle = tf.cast(sum(mask_bounds(tf.reshape(near, tf.shape(self._parts)))), tf.float32) / 2 * self._cell
        whole = self._last[seed] - self._first[seed] < core
        first, last = (tf.where(whole, corner[seed], point) for corner in (self._first, self._last))
        centre = tf.clip_by_value(middle, last - core / 2, first + core / 2)

        size = tf.minimum(tf.cast(side, tf.int32), self._size)
        start = tf.clip_by_value(tf.cast(centre, tf.int32) - size // 2, 0, self._size - size)
        offsets = self._centres - tf.cast(start, tf.float32)
        margin = (side - core - self._cell) / 2
        inside = ((offsets >= margin) | (start == 0)) & (
            (offsets <= tf.cast(size, tf.float32) - margin) | (start + size == self._size)
        )
        taken = (fitting & tf.reduce_all(inside, axis=1)) | (tf.range(tf.size(owners)) == seed)
        return tf.where(taken, tf.shape(places)[0], owners), tf.concat([places, [[start, size]]], axis=0)
