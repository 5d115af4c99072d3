"""`eval_tf.py --kid --real DIR --fake DIR`."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from data_prep.images import read_photo
from editcore.metrics.inception import EXTRACTOR, RESIZE, Inception
from editcore.metrics.kid import compare


def compare_folders(inception: Inception, real: Sequence[Path], fake: Sequence[Path], seed: int) -> dict[str, Any]:
    known = inception.recall(read_photo(path).pixels for path in real)
    new = inception.describe(read_photo(path).pixels for path in fake)
    return asdict(compare(known.features, new.features, seed=seed)) | {"extractor": EXTRACTOR, "resize": RESIZE}


def describe_distance(result: dict[str, Any]) -> str:
    return (
        f"KID × 100: {100 * result['kid']:.2f} ± {100 * result['kid_subset_std']:.2f}; FID: {result['fid']:.1f} "
        f"({result['real_count']} real and {result['fake_count']} fake images; "
        f"± is the spread of {result['subsets']} subsets of {result['subset_size']})"
    )
