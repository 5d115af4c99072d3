"""A convolution in a third or a quarter of the multiplications, tile by tile (Lavin and Gray, 2016).

It is four matrix products, so its gradients save as much. It rounds too coarsely for any type but float32.
"""

from functools import cache

import numpy as np
import tensorflow as tf
from tensorflow import Tensor

_POINTS = np.array([0, 2 / 3, -2 / 3, 3 / 2, -3 / 2])  # and infinity; these round better than the paper's
_READ = len(_POINTS) + 1  # pixels along the side of what one tile reads
_FEWEST_TILES, _FEWEST_CHANNELS = 32, 256  # the second is shared out along a tile's side


def pays(x: Tensor, kernel: Tensor) -> bool:
    """Whether the products saved outweigh transforming the kernel and the tiles."""
    reach, other, *widths = kernel.shape
    if x.dtype != tf.float32 or reach != other or not 3 <= reach <= 5:
        return False
    tile = _READ + 1 - reach
    return bool(min(widths) * tile >= _FEWEST_CHANNELS and np.prod(x.shape[:3]) >= _FEWEST_TILES * tile**2)


def winograd(x: Tensor, kernel: Tensor, rim: int = 0) -> Tensor:
    """`tf.nn.conv2d` of stride 1. `rim` is the number of zeros that pad each axis, with any odd one at its end."""
    (count, height, width, inputs), (reach, *_, outputs) = x.shape, kernel.shape
    of_kernel, of_tile, to_tile = _transforms(reach)
    tile, size = _READ + 1 - reach, np.array([height, width]) + rim - (reach - 1)
    rows, columns = -(-size // tile) * tile
    after = (rows, columns) - size + (rim - rim // 2)
    x = tf.pad(x, [(0, 0), *((rim // 2, zeros) for zeros in after), (0, 0)]) if after.any() else x

    down, across, image, top, left = np.ogrid[:_READ, :_READ, :count, :rows:tile, :columns:tile]
    places = ((image * x.shape[1] + top + down) * x.shape[2] + left + across).ravel().astype(np.int32)
    tiles = _mixed(of_tile, tf.gather(tf.reshape(x, [-1, inputs]), places), [_READ**2, -1, inputs])
    products = tf.matmul(tiles, _mixed(of_kernel, kernel, [_READ**2, inputs, outputs]))
    blocks = _mixed(to_tile, products, [tile, tile, -1, columns // tile, outputs])
    result = tf.reshape(tf.transpose(blocks, [2, 0, 3, 1, 4]), [count, rows, columns, outputs])
    return tf.slice(result, [0, 0, 0, 0], [count, *size, outputs]) if (size % tile).any() else result


@cache
def _transforms(reach: int) -> list[np.ndarray]:
    """Toom and Cook's product of polynomials, transposed, along both axes at once."""

    def at_points(terms: int) -> np.ndarray:
        return np.vstack([np.vander(_POINTS, terms, increasing=True), np.eye(terms)[-1]])

    matrices = at_points(reach), np.linalg.inv(at_points(_READ)).T, at_points(_READ + 1 - reach).T
    return [np.kron(matrix, matrix).astype(np.float32) for matrix in matrices]


def _mixed(matrix: np.ndarray, values: Tensor, shape: list[int]) -> Tensor:
    return tf.reshape(tf.matmul(matrix, tf.reshape(values, [matrix.shape[1], -1])), shape)
