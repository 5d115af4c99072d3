"""A convolution in a half to a quarter of the multiplications, tile by tile (Lavin and Gray, 2016).

It is four matrix products, so its gradients save as much.
"""

from functools import cache

import numpy as np
import tensorflow as tf
from tensorflow import Tensor

_POINTS = {tf.float32: (0, 2 / 3, -2 / 3, 3 / 2, -3 / 2), tf.bfloat16: (0, 1, -1)}
"""And infinity. More points make a larger tile, which saves more and rounds worse; these round better than the paper's.

The error is about a millionth in float32, and one unit of the last place in bfloat16.
"""
_MIN_TILES, _MIN_CHANNELS = 32, 256  # the second is shared out along a tile's side


def winograd_pays(x: Tensor, kernel: Tensor) -> bool:
    """Whether the products saved outweigh transforming the kernel and the tiles."""
    reach, other, *widths = kernel.shape
    tile = len(_POINTS.get(x.dtype, ())) + 2 - reach
    if reach != other or reach < 3 or tile < 2:
        return False
    return bool(min(widths) * tile >= _MIN_CHANNELS and np.prod(x.shape[:3]) >= _MIN_TILES * tile**2)


def winograd(x: Tensor, kernel: Tensor, rim: int = 0, *, mirror: bool = False) -> Tensor:
    """`tf.nn.conv2d` of stride 1, on [batch, height, width, in]. Each axis is padded by `rim`, any odd one at its end.

    The padding is zeros, or else a `mirror` of the map, which the tiles then read in place.
    """
    (count, height, width, inputs), (reach, *_, outputs) = x.shape, kernel.shape
    of_kernel, of_tile, to_tile = (tf.constant(matrix, x.dtype) for matrix in _transforms(_POINTS[x.dtype], reach))
    read = len(_POINTS[x.dtype]) + 1
    tile, size = read + 1 - reach, np.array([height, width]) + rim - (reach - 1)
    rows, columns = -(-size // tile) * tile
    margins = [(0, 0), *((rim // 2, after) for after in (rows, columns) - size + (rim - rim // 2))]
    if np.any(margins) and not mirror:
        x = tf.pad(x, [*margins, (0, 0)])
    pixels = np.arange(np.prod(x.shape[:3]), dtype=np.int32).reshape(x.shape[:3])
    pixels = np.pad(pixels, margins, "reflect") if mirror else pixels

    down, across, image, top, left = np.ogrid[:read, :read, :count, :rows:tile, :columns:tile]
    tiles = tf.gather(tf.reshape(x, [-1, inputs]), pixels[image, top + down, left + across].ravel())
    products = tf.matmul(
        _mixed(of_tile, tiles, [read**2, -1, inputs]), _mixed(of_kernel, kernel, [read**2, inputs, outputs])
    )
    blocks = _mixed(to_tile, products, [tile, tile, -1, columns // tile, outputs])
    result = tf.reshape(tf.transpose(blocks, [2, 0, 3, 1, 4]), [count, rows, columns, outputs])
    return tf.slice(result, [0, 0, 0, 0], [count, *size, outputs]) if (size % tile).any() else result


@cache
def _transforms(points: tuple[float, ...], reach: int) -> list[np.ndarray]:
    """Toom and Cook's product of polynomials, transposed, along both axes at once."""

    def at_points(terms: int) -> np.ndarray:
        return np.vstack([np.vander(points, terms, increasing=True), np.eye(terms)[-1]])

    read = len(points) + 1
    matrices = at_points(reach), np.linalg.inv(at_points(read)).T, at_points(read + 1 - reach).T
    return [np.kron(matrix, matrix) for matrix in matrices]


def _mixed(matrix: Tensor, values: Tensor, shape: list[int]) -> Tensor:
    return tf.reshape(tf.matmul(matrix, tf.reshape(values, [matrix.shape[1], -1])), shape)
