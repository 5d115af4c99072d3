"""The windows in which a photo of any size is searched. They are int32 [tiles, 2, 2]: a first point, and a size."""

import tensorflow as tf
from tensorflow import Tensor

_SHRINKAGE = 2  # a photo that the network's input shrinks more than this is also searched in tiles
_TILES = 3  # along the side of a square photo, at most; that bounds the cost
_OVERLAP = 1.25  # a tile's side over the distance between tiles
_STRETCH = 3.0  # a whole photo that is stretched more than this is not trusted, if there are tiles
_ZOOM = 0.4  # of a tile's side
_MAX_ZOOMS = 8
_WEAK_PEAK = 0.03  # a probability of any class that is worth zooming in on
_AROUND, _CROWDED = 7, 0.35  # a peak amid this mean probability over so many cells is part of something large


def window_boxes(windows: Tensor) -> Tensor:
    """As float32 [tiles, 4]: x0, y0, x1, y1."""
    starts, sizes = tf.unstack(tf.cast(windows, tf.float32)[..., ::-1], axis=1)
    return tf.concat([starts, starts + sizes], axis=1)


def whole_window(size: Tensor) -> Tensor:
    return tf.stack([tf.zeros_like(size), size])[None]


def is_whole(windows: Tensor, size: Tensor) -> Tensor:
    return tf.reduce_all(windows[:, 1] == size, axis=1)


def tile_windows(size: Tensor, input_side: int) -> Tensor:
    """The whole photo and, if it is much larger than `input_side`, overlapping tiles."""
    sides = tf.cast(size, tf.float32)
    spacing = tf.maximum(tf.sqrt(tf.reduce_prod(sides)) / _TILES, float(_SHRINKAGE * input_side))
    counts = tf.maximum(tf.cast(tf.math.ceil(sides / spacing - 1e-3), tf.int32), 1)
    tile = tf.minimum(tf.cast(_OVERLAP * sides, tf.int32) // counts, size)
    starts = tf.cast(tf.where(tf.ones(counts, tf.bool)), tf.int32) * (size - tile) // tf.maximum(counts - 1, 1)
    tiles = tf.stack([starts, tile + tf.zeros_like(starts)], axis=1)
    adds = (tf.reduce_prod(counts) > 1) & (tf.reduce_max(sides) <= _STRETCH * tf.reduce_min(sides))
    return tf.concat([whole_window(size)[: tf.cast(adds, tf.int32)], tiles], axis=0)


def zoom_windows(windows: Tensor, probabilities: Tensor, size: Tensor) -> Tensor:
    """Small windows on the tiles' strongest small peaks: no more than 8, nor than there are tiles.

    An object of two or three patches is seldom recognised, but it mostly raises the probability of some class.
    """
    cells, tiles = probabilities.shape[1], tf.cast(~is_whole(windows, size), tf.float32)
    strongest = tf.reduce_max(probabilities, axis=-1, keepdims=True) * tiles[:, None, None, None]
    weak_peaks = tf.where(tf.nn.avg_pool2d(strongest, _AROUND, 1, "SAME") < _CROWDED, strongest, 0.0)
    places = (tf.cast(tf.where(tf.ones([cells, cells], tf.bool)), tf.float32) + 0.5) / cells
    starts, sides = tf.unstack(tf.cast(windows[:, None], tf.float32), axis=2)
    centres, side = tf.reshape(starts + places * sides, [-1, 2]), _ZOOM * tf.sqrt(tf.reduce_prod(sides[-1]))
    boxes = tf.concat([centres - side / 2, centres + side / 2], axis=1)
    count = tf.minimum(tf.cast(tf.reduce_sum(tiles), tf.int32), _MAX_ZOOMS)
    best = tf.image.non_max_suppression(boxes, tf.reshape(weak_peaks, [-1]), count, 0.3, _WEAK_PEAK)
    window = tf.clip_by_value(tf.cast(side, tf.int32) + tf.zeros_like(size), 1, size)
    corners = tf.maximum(tf.minimum(tf.cast(tf.gather(boxes, best)[:, :2], tf.int32), size - window), 0)
    return tf.stack([corners, window + tf.zeros_like(corners)], axis=1)
