"""Distances between two sets of features, each [samples, dimensions]: KID (Binkowski et al., 2018) and FID."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from editbase.errors import UserError

_TILE = 1024


@dataclass(frozen=True)
class Distance:
    """Scores and the protocol behind them. `kid` uses every sample and is not multiplied by 100."""

    kid: float
    kid_subset_mean: float
    kid_subset_std: float | None
    """None if a set has under 4 samples, and so no two subsets that share none."""
    fid: float
    real_count: int
    fake_count: int
    subsets: int
    subset_size: int
    seed: int


def compare(
    real: np.ndarray, fake: np.ndarray, *, subsets: int = 100, subset_size: int = 50, seed: int = 0
) -> Distance:
    """KID, its spread over subsets drawn without replacement, and FID.

    A subset is at most half the smaller set, because subsets that hold a whole set are all alike and show no spread.
    """
    real, fake = _checked(real, fake)
    if subsets < 1:
        raise UserError(f"KID needs at least 1 subset, not {subsets}.")
    size = max(2, min(subset_size, len(real) // 2, len(fake) // 2))
    rng = np.random.default_rng(seed)
    scores = [
        mmd2(rng.choice(real, size, replace=False), rng.choice(fake, size, replace=False)) for _ in range(subsets)
    ]
    return Distance(
        kid=mmd2(real, fake),
        kid_subset_mean=float(np.mean(scores)),
        kid_subset_std=float(np.std(scores)) if 2 * size <= min(len(real), len(fake)) else None,
        fid=fid(real, fake),
        real_count=len(real),
        fake_count=len(fake),
        subsets=subsets,
        subset_size=size,
        seed=seed,
    )


def mmd2(real: np.ndarray, fake: np.ndarray) -> float:
    """The unbiased squared maximum mean discrepancy under the kernel (x.y / d + 1)^3. It can be negative."""
    real, fake = _checked(real, fake)
    across = _kernel_sum(real, fake) / (len(real) * len(fake))
    return _mean_within(real) + _mean_within(fake) - 2 * across


def fid(real: np.ndarray, fake: np.ndarray) -> float:
    """The Frechet distance between Gaussians fitted to the sets. It is biased upwards, strongly so for small sets.

    With covariances A'A and B'B, the trace of the root of their product is the sum of the singular values of AB'.
    That stays exact when the covariances are singular.
    """
    real, fake = _checked(real, fake)
    a, b = _covariance_factor(real), _covariance_factor(fake)
    shift = real.mean(axis=0) - fake.mean(axis=0)
    distance = shift @ shift + np.vdot(a, a) + np.vdot(b, b) - 2 * np.linalg.norm(a @ b.T, "nuc")
    return max(float(distance), 0.0)


def _checked(real: np.ndarray, fake: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    for name, samples in (("real", real), ("fake", fake)):
        if len(samples) < 2:
            raise UserError(f"KID and FID need at least 2 images in each set, but the {name} set has {len(samples)}.")
    return np.asarray(real, np.float64), np.asarray(fake, np.float64)


def _kernel(products: np.ndarray, dimensions: int) -> np.ndarray:
    return (products / dimensions + 1) ** 3


def _kernel_sum(x: np.ndarray, y: np.ndarray) -> float:
    """The sum over all pairs, a tile at a time so that the whole kernel matrix is never held."""
    return sum(
        float(_kernel(x[row : row + _TILE] @ y[column : column + _TILE].T, x.shape[1]).sum())
        for row in range(0, len(x), _TILE)
        for column in range(0, len(y), _TILE)
    )


def _mean_within(x: np.ndarray) -> float:
    """The mean kernel over pairs of different samples."""
    count, dimensions = x.shape
    diagonal = float(_kernel(np.einsum("ij,ij->i", x, x), dimensions).sum())
    return (_kernel_sum(x, x) - diagonal) / (count * (count - 1))


def _covariance_factor(x: np.ndarray) -> np.ndarray:
    """A matrix A, with no more rows than columns, for which A'A is the sample covariance."""
    count, dimensions = x.shape
    centred = (x - x.mean(axis=0)) / np.sqrt(count - 1)
    return np.asarray(np.linalg.qr(centred, mode="r")) if count > dimensions else centred


def format_kid(result: dict[str, Any]) -> str:
    """Times 100, with its spread if it has one."""
    spread = result["kid_subset_std"]
    return f"{100 * result['kid']:.2f}" + (f" ± {100 * spread:.2f}" if spread else "")


def describe_distance(result: dict[str, Any]) -> str:
    spread = f"± is the spread of {result['subsets']} subsets of {result['subset_size']}"
    return (
        f"KID × 100: {format_kid(result)}; FID: {result['fid']:.1f} ({result['real_count']} real and "
        f"{result['fake_count']} fake images; {spread if result['kid_subset_std'] else 'too few for a spread'})"
    )
