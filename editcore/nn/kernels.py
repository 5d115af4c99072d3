"""How convolutions are computed: every workaround for CPUs, behind the one switch `use_kernels`.

With oneDNN on, TensorFlow 2.22 falls back to a reference kernel, hundreds of times slower, for a batch of one, for a
kernel that is larger than its map, and for the kernel's gradient under a dilation.

tuned     For this CPU. It avoids those three cases, uses Winograd's method where that pays, and edits with int8 DINO.
portable  For SavedModels. Every convolution is a `Conv2D`, on a batch and a map that any CPU is quick at.
plain     For GPUs and XLA, which have kernels of their own.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Literal

import tensorflow as tf
from tensorflow import Tensor

from editcore.nn.winograd import winograd, winograd_pays

Kernels = Literal["tuned", "portable", "plain"]
_CHOSEN: ContextVar[Kernels | None] = ContextVar("kernels", default=None)


def kernels() -> Kernels:
    """Unless chosen, by whether there is a GPU."""
    return _CHOSEN.get() or ("plain" if tf.config.get_visible_devices("GPU") else "tuned")


@contextmanager
def use_kernels(choice: Kernels) -> Iterator[None]:
    """For what this thread runs or traces in the block."""
    token = _CHOSEN.set(choice)
    try:
        yield
    finally:
        _CHOSEN.reset(token)


def conv2d(x: Tensor, kernel: Tensor, stride: int = 1, dilation: int = 1, padding: str = "SAME") -> Tensor:
    """`tf.nn.conv2d` of [batch, height, width, in] and [rows, columns, in, out], with a stride or a dilation.

    The padding "MIRROR" reflects the map at its edges.
    """
    tuned, spans = kernels() == "tuned", [dilation * (side - 1) + 1 for side in kernel.shape[:2]]
    if tuned and stride == dilation == 1 and winograd_pays(x, kernel):
        return winograd(x, kernel, 0 if padding == "VALID" else spans[0] - 1, mirror=padding == "MIRROR")
    if padding == "MIRROR":
        rims = [(dilation * (side - 1) // 2, dilation * side // 2) for side in kernel.shape[:2]]
        x, padding = tf.pad(x, [(0, 0), *rims, (0, 0)], "REFLECT"), "VALID"
    if tuned and dilation > 1:
        return tf.nn.with_space_to_batch(
            x, [dilation] * 2, padding, lambda y, _, edge: conv2d(y, kernel, padding=edge), list(kernel.shape[:2])
        )
    if kernels() == "plain" or (x.shape[0] > 1 and min(x.shape[1:3]) >= max(spans)):
        return tf.nn.conv2d(x, kernel, stride, padding, dilations=dilation)
    if padding == "SAME":
        extra = [max(span - 1 - (side - 1) % stride, 0) for side, span in zip(x.shape[1:3], spans, strict=True)]
        x = tf.pad(x, [(0, 0), *((total // 2, total - total // 2) for total in extra), (0, 0)])
    convolve = partial(tf.nn.conv2d, filters=kernel, strides=stride, padding="VALID", dilations=dilation)
    return _in_halves(convolve, x, spans[0], stride) if x.shape[0] == 1 else convolve(x)


def conv2d_transpose(x: Tensor, kernel: Tensor) -> Tensor:
    """Of stride 2, with a kernel [rows, columns, out, in]. Its gradient is a convolution, with the same pitfall."""
    shape = [x.shape[0], 2 * x.shape[1], 2 * x.shape[2], kernel.shape[2]]
    if kernels() == "tuned" and x.shape[0] == 1:
        return tf.nn.conv3d_transpose(x[None], kernel[None], [1, *shape], [1, 2, 2])[0]
    return tf.nn.conv2d_transpose(x, kernel, shape, 2)


def _in_halves(convolve: Callable[[Tensor], Tensor], x: Tensor, span: int, stride: int) -> Tensor:
    """An unpadded convolution of one image, as that of a batch of two: its upper rows and its lower rows."""
    rows = (x.shape[1] - span) // stride + 1
    half = -(-rows // 2)
    read, lower = (half - 1) * stride + span, (rows - half) * stride
    y = convolve(tf.concat([x[:, :read], x[:, lower : lower + read]], axis=0))
    return tf.concat([y[:1, : rows - half], y[1:]], axis=1) if rows % 2 else tf.reshape(y, [1, rows, *y.shape[2:]])
