"""What the levels of an integer mask [height, width] mean. In a graph, `ops` is `keras.ops`."""

from typing import Any

import numpy as np

_FAINT = 127  # a mask that peaks within this was not drawn in white, so all of it counts
_FEW = 16  # so few levels are never a soft edge
_SAMPLE = 1024  # pixels along a side that are enough to tell what kind of mask it is


def foreground(levels: Any, ops: Any = np) -> Any:
    """Where a mask marks something. This is the one threshold.

    Instance ids all count. Any other mask is cut at half its peak to drop a halo, or lower to keep dark objects.
    """
    peak = ops.max(levels)
    return levels > ops.where((peak <= _FAINT) | has_instance_ids(levels, ops), 0, soft_threshold(levels, ops))


def soft_threshold(levels: Any, ops: Any = np) -> Any:
    """Half the peak, unless what lies below that is mostly flat: then it is an object, not an edge."""
    peak, (centre, (left, right), (above, below)) = ops.max(levels), neighbours(levels, ops)
    dark = (centre > peak // 16) & (centre <= peak // 2)
    flat = dark & (centre == left) & (centre == right) & (centre == above) & (centre == below)
    return ops.where(3 * ops.count_nonzero(flat) > ops.count_nonzero(dark), peak // 16, peak // 2)


def has_instance_ids(levels: Any, ops: Any = np) -> Any:
    """Whether a mask tells several objects apart by their values, which then meet in steps and not in ramps."""
    peak, (centre, *axes) = ops.max(levels), neighbours(levels, ops)
    steps = sum(ops.count_nonzero(centre != after) for _, after in axes)
    ramps = sum(ops.count_nonzero(((a < centre) & (centre < b)) | ((a > centre) & (centre > b))) for a, b in axes)
    is_noise = (peak == 255) & ~ops.any((centre > _FEW) & (centre < 255 - _FEW))
    return ops.any((levels > 0) & (levels < peak)) & ((peak <= _FEW) | ((50 * ramps <= steps) & ~is_noise))


def sample(image: Any, ops: Any = np) -> Any:
    """Every so many of an image's rows and columns."""
    step = 1 + ops.maximum(*ops.shape(image)[:2]) // _SAMPLE
    return image[::step, ::step]


def neighbours(levels: Any, ops: Any = np) -> tuple[Any, tuple[Any, Any], tuple[Any, Any]]:
    """A `sample`'s inner pixels, those to their left and right, and those above and below."""
    some = sample(levels, ops)
    return some[1:-1, 1:-1], (some[1:-1, :-2], some[1:-1, 2:]), (some[:-2, 1:-1], some[2:, 1:-1])
