"""Detail finer than a network's output, borrowed from the photo itself.

Each small cell of the network's picture is matched to the most alike patch of the photo at that same coarse size,
and takes what the full-size photo has there beyond it: grass gets blades, wool gets fibres, and sky gets only grain.
"""

import numpy as np
import tensorflow as tf
from tensorflow import Tensor

from editcore.convolution import convolve
from editcore.windows import extent, grown, resample

_BLUR = np.array([1, 4, 6, 4, 1]) / 16
_NOTCH = np.array([-1, 4, 10, 4, -1]) / 16  # stops a pattern that alternates each pixel, and little else
_STEEPENING = 0.6  # for each doubling of the size
_CELL, _PATCH = 4, 6
_COLOUR_SHARE = 0.5  # how much a patch's mean colour counts in the match, beside its pattern
_LIMIT = 24.0  # in levels of 255: a strong edge that matched poorly must not show as a ghost


def crisply_enlarged(picture: Tensor, size: Tensor, points: Tensor) -> Tensor:
    """A network's float `picture` at `points` of its enlargement to `size`, with edges kept steep and without halos.

    The faint checkerboard that upsampling layers leave is filtered out first: enlarged, it would show.
    """
    grey = tf.reduce_mean(picture, axis=-1, keepdims=True)
    tint, grey = _filtered(picture - grey, _BLUR), _filtered(grey, _NOTCH)
    layers = tf.concat([tint, grey, _filtered(grey, _BLUR), -grown(-grey, 1), grown(grey, 1)], axis=-1)
    tint, grey, blurred, low, high = tf.split(tf.gather_nd(resample(layers, size), points), [3, 1, 1, 1, 1], axis=1)
    octaves = tf.math.log(tf.cast(size[0] / picture.shape[0], tf.float32)) / tf.math.log(2.0)
    return tint + tf.clip_by_value(grey + _STEEPENING * tf.minimum(octaves, 2.0) * (grey - blurred), low, high)


def borrowed_detail(picture: Tensor, donor: Tensor, barred: Tensor, points: Tensor) -> Tensor:
    """What to add to `picture`, once it is enlarged to `donor`'s size, at int32 [count, 2] `points` of it.

    picture: float [side, side, 3] in 0 to 255, with `side` a multiple of 4.
    donor: uint8 [height, width, 3], the photo's pixels at full size.
    barred: float [side, side, 1], positive on the parts of `donor` not to borrow from.
    """
    side, size = picture.shape[0], extent(donor)
    cells, coarse = side // _CELL, resample(donor, [side, side])
    residual = tf.cast(donor, tf.float32) - resample(coarse, size)
    open_cells = tf.reshape(tf.nn.max_pool2d(barred[None], _PATCH + 4, _CELL, "SAME"), [-1]) <= 0
    keys = _patches(coarse)
    misfit = tf.reduce_sum(tf.square(keys), axis=1) + tf.where(open_cells, 0.0, 1e12)
    match = tf.argmin(misfit - 2 * tf.matmul(_patches(picture), keys, transpose_b=True), axis=1, output_type=tf.int32)

    pixels_per_cell = tf.cast(size, tf.float32) / cells
    ragged = tf.random.stateless_uniform(tf.shape(points), (0, 0), -0.2, 0.2)  # so that no grid of seams shows
    cell = tf.clip_by_value(tf.cast(tf.cast(points, tf.float32) / pixels_per_cell + ragged, tf.int32), 0, cells - 1)
    matched = tf.gather(match, cell[:, 0] * cells + cell[:, 1])
    shift = tf.cast(tf.stack([matched // cells, matched % cells], axis=1) - cell, tf.float32) * pixels_per_cell
    detail = tf.gather_nd(residual, tf.clip_by_value(points + tf.cast(tf.round(shift), tf.int32), 0, size - 1))
    return _LIMIT * tf.tanh(detail / _LIMIT) * tf.cast(tf.reduce_any(open_cells), tf.float32)


def _filtered(image: Tensor, taps: np.ndarray) -> Tensor:
    """Each channel under five `taps`, across and down."""
    planes = tf.transpose(tf.pad(image, [[2, 2], [2, 2], [0, 0]], "REFLECT"), [2, 0, 1])[..., None]
    kernel = tf.constant(np.outer(taps, taps)[..., None, None], tf.float32)
    return tf.transpose(convolve(planes, kernel, padding="VALID")[..., 0], [1, 2, 0])


def _patches(image: Tensor) -> Tensor:
    """A row for each cell, which describes it and its rim."""
    rim = (_PATCH - _CELL) // 2
    padded = tf.pad(image, [[rim, rim], [rim, rim], [0, 0]], "SYMMETRIC")[None]
    patches = tf.image.extract_patches(padded, [1, _PATCH, _PATCH, 1], [1, _CELL, _CELL, 1], [1, 1, 1, 1], "VALID")
    patches = tf.reshape(patches, [-1, _PATCH**2, 3])
    return tf.reshape(
        patches - (1 - _COLOUR_SHARE) * tf.reduce_mean(patches, axis=1, keepdims=True), [-1, 3 * _PATCH**2]
    )
