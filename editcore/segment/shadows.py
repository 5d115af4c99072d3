"""The shadow at an object's feet, which goes with it."""

import tensorflow as tf
from tensorflow import Tensor

from editcore.imageops.crops import image_size, paste_mask, sample_window
from editcore.imageops.morphology import connected_components, dilate
from editcore.imageops.resize import shrink_mask, upsample_mask
from editcore.segment.boxes import box_pixels

_GRID, _SAMPLES = [64, 160], 640
_REACH = (1.3, 0.35)  # to each side of the box, and above and below its bottom, in its heights
_DARKER, _SAME_HUE = 0.28, 0.22  # in log levels


def with_shadows(photo: Tensor, mask: Tensor, boxes: Tensor) -> Tensor:
    """A boolean `mask` [height, width] of objects, with the shadow at the foot of each of their `boxes`.

    The photo may have another resolution than the mask and the boxes.
    """
    whole = image_size(mask)

    def add(marked: Tensor, box: Tensor) -> Tensor:
        (across, down), (x0, y0, x1, y1) = _REACH, tf.unstack(box)
        ground = tf.stack([x0, y1, x1, y1]) + (y1 - y0) * [-across, -down, across, down]
        start, size = box_pixels(ground, whole)
        colours = tf.image.resize(sample_window(photo, start, size, _SAMPLES, whole), _GRID, "area")
        objects = shrink_mask(sample_window(mask[..., None], start, size, _SAMPLES), _GRID)
        first, last = tf.cast(start, tf.float32), tf.cast(start + size, tf.float32)
        y, x = (tf.linspace(first[axis], last[axis], _GRID[axis]) for axis in (0, 1))
        feet = (tf.abs(y - y1) < 0.12 * (y1 - y0))[:, None, None] & ((x0 < x) & (x < x1))[:, None]
        return paste_mask(marked, upsample_mask(_shadow(colours, objects, feet), size), start)

    standing = tf.boolean_mask(boxes, boxes[:, 3] < tf.cast(whole[0] - 1, tf.float32))
    return tf.foldl(add, standing, mask[..., None], parallel_iterations=1)[..., 0]


def _shadow(colours: Tensor, objects: Tensor, feet: Tensor) -> Tensor:
    """1 on what is darker than the ground, has its hue, touches an object's `feet`, and ends within the window.

    What goes on past the window may as well be a hedge or a road. All are [rows, columns, channels].
    """
    levels, free = tf.math.log(colours + 12), dilate(objects, 1)[..., 0] < 0.2
    light = tf.reduce_mean(levels, axis=-1)
    hue, lower = levels - light[..., None], free & (tf.range(_GRID[0]) >= _GRID[0] // 3)[:, None]
    sample = tf.sort(tf.pad(tf.boolean_mask(light, lower), [[1, 0]]))
    ground = sample[tf.size(sample) * 6 // 10]
    lit = tf.cast(lower & (tf.abs(light - ground) < _DARKER), tf.float32)[..., None]
    usual_hue = tf.reduce_sum(lit * hue, [0, 1]) / (tf.reduce_sum(lit) + 1)
    dark = free & (light < ground - _DARKER) & (tf.reduce_max(tf.abs(hue - usual_hue), axis=-1) < _SAME_HUE)

    parts = connected_components(dark, reach=0)
    rim = tf.pad(tf.zeros([side - 2 for side in _GRID]), [[1, 1], [1, 1]], constant_values=1)
    touching = dilate(objects * tf.cast(feet, tf.float32), 3)[..., 0]
    touches, leaves = (
        tf.gather(tf.math.unsorted_segment_max(cells, parts, tf.reduce_max(parts) + 1), parts) > 0.3
        for cells in (touching, rim)
    )
    return dilate(tf.cast(dark & touches & ~leaves, tf.float32)[..., None], 1)
