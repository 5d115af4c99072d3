"""Where in a photo to look. Windows are int32 [views, 2, 2]: each view's first point and its size."""

import tensorflow as tf
from tensorflow import Tensor

_SHRINKAGE = 2  # a photo that the whole view shrinks more than this is also searched in tiles
_TILES = 3  # along the side of a square photo, at most; that bounds the cost
_OVERLAP = 1.25  # a tile's side over the distance between tiles
_STRETCH = 3.0  # a whole view that is stretched more than this is not believed, if there are tiles
_CLOSE_UP = 0.4  # of a tile's side
_MOST_CLOSE_UPS = 8
_HINT = 0.03  # a belief in any class that is worth a closer look
_AROUND, _CROWDED = 7, 0.35  # a hint amid this mean belief over so many cells is part of something large


def whole_view(size: Tensor) -> Tensor:
    return tf.stack([tf.zeros_like(size), size])[None]


def is_whole(windows: Tensor, size: Tensor) -> Tensor:
    return tf.reduce_all(windows[:, 1] == size, axis=1)


def tiled_views(size: Tensor, view_side: int) -> Tensor:
    """The whole photo and, if it is much larger than `view_side`, overlapping tiles."""
    sides = tf.cast(size, tf.float32)
    spacing = tf.maximum(tf.sqrt(tf.reduce_prod(sides)) / _TILES, float(_SHRINKAGE * view_side))
    counts = tf.maximum(tf.cast(tf.math.ceil(sides / spacing - 1e-3), tf.int32), 1)
    tile = tf.minimum(tf.cast(_OVERLAP * sides, tf.int32) // counts, size)
    starts = tf.cast(tf.where(tf.ones(counts, tf.bool)), tf.int32) * (size - tile) // tf.maximum(counts - 1, 1)
    tiles = tf.stack([starts, tile + tf.zeros_like(starts)], axis=1)
    adds = (tf.reduce_prod(counts) > 1) & (tf.reduce_max(sides) <= _STRETCH * tf.reduce_min(sides))
    return tf.concat([whole_view(size)[: tf.cast(adds, tf.int32)], tiles], axis=0)


def close_ups(windows: Tensor, maps: Tensor, size: Tensor) -> Tensor:
    """Small windows on the tiles' strongest small hints: no more than 8, nor than there are tiles.

    An object of two or three patches is seldom recognised, but it mostly raises the belief in some class.
    """
    cells, tiles = maps.shape[1], tf.cast(~is_whole(windows, size), tf.float32)
    belief = tf.reduce_max(maps, axis=-1, keepdims=True) * tiles[:, None, None, None]
    hints = tf.where(tf.nn.avg_pool2d(belief, _AROUND, 1, "SAME") < _CROWDED, belief, 0.0)
    places = (tf.cast(tf.where(tf.ones([cells, cells], tf.bool)), tf.float32) + 0.5) / cells
    starts, sides = tf.unstack(tf.cast(windows[:, None], tf.float32), axis=2)
    centres, side = tf.reshape(starts + places * sides, [-1, 2]), _CLOSE_UP * tf.sqrt(tf.reduce_prod(sides[-1]))
    boxes = tf.concat([centres - side / 2, centres + side / 2], axis=1)
    count = tf.minimum(tf.cast(tf.reduce_sum(tiles), tf.int32), _MOST_CLOSE_UPS)
    best = tf.image.non_max_suppression(boxes, tf.reshape(hints, [-1]), count, 0.3, _HINT)
    window = tf.clip_by_value(tf.cast(side, tf.int32) + tf.zeros_like(size), 1, size)
    corners = tf.maximum(tf.minimum(tf.cast(tf.gather(boxes, best)[:, :2], tf.int32), size - window), 0)
    return tf.stack([corners, window + tf.zeros_like(corners)], axis=1)
