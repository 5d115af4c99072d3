import json
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

from editbase.errors import UserError
from editcore.metrics.kid import compare, fid, mmd2

TESTS = Path(__file__).parents[1]
REFERENCE = json.loads((TESTS / "reference/metrics.json").read_text())["distances"]


def feature_sets(real_count, fake_count, dimensions=16):
    rng = np.random.default_rng(0)
    return rng.random((real_count, dimensions)), 1.2 * rng.random((fake_count, dimensions))


@pytest.mark.parametrize("case", REFERENCE, ids=lambda case: str(case["real_count"]))
def test_kid_and_fid_agree_with_torch_fidelity(case):
    real, fake = feature_sets(case["real_count"], case["fake_count"], case["dimensions"])
    count = min(len(real), len(fake))
    assert mmd2(real[:count], fake[:count]) == pytest.approx(case["kid"], rel=1e-9)
    assert fid(real, fake) == pytest.approx(case["fid"], rel=1e-5)


def test_sets_of_different_sizes_agree_with_a_calculation_by_hand():
    real, fake = np.array([[0], [1]]), np.array([[0], [1], [2]])
    within_real, within_fake, across = 1, (1 + 1 + 27) / 3, (1 + 1 + 1 + 1 + 8 + 27) / 6
    assert mmd2(real, fake) == pytest.approx(within_real + within_fake - 2 * across)
    assert fid(real, fake) == pytest.approx((0.5 - 1) ** 2 + (0.5**0.5 - 1) ** 2)


def test_kid_is_unbiased_for_small_sets_from_one_distribution():
    rng = np.random.default_rng(0)
    scores = [mmd2(rng.normal(size=(6, 16)), rng.normal(size=(9, 16))) for _ in range(2000)]
    assert abs(np.mean(scores)) < 3 * np.std(scores) / np.sqrt(len(scores))


def test_fid_of_a_shifted_copy_is_the_squared_shift_even_with_singular_covariances():
    real, _ = feature_sets(10, 10, 2048)
    assert fid(real, real) == pytest.approx(0, abs=1e-9)
    assert fid(real, real + 0.5) == pytest.approx(2048 * 0.25, abs=1e-9)


def test_large_sets_never_hold_a_matrix_of_all_pairs():
    real, fake = feature_sets(4000, 4000)
    tracemalloc.start()
    compare(real, fake, subsets=1)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 4000 * 4000 * 8 / 3


def test_the_seed_fixes_the_subsets_and_leaves_kid_alone():
    real, fake = feature_sets(120, 150)
    first, other = compare(real, fake, seed=1), compare(real, fake, seed=2)
    assert first == compare(real, fake, seed=1)
    assert first.kid_subset_mean != other.kid_subset_mean
    assert first.kid == other.kid == mmd2(real, fake)
    assert first.kid_subset_mean == pytest.approx(first.kid, abs=3 * first.kid_subset_std / np.sqrt(first.subsets))
    assert (first.real_count, first.fake_count, first.subsets, first.seed) == (120, 150, 100, 1)


@pytest.mark.parametrize(("count", "subset_size"), [(4, 2), (50, 25), (200, 50)])
def test_small_sets_get_smaller_subsets_and_still_show_a_spread(count, subset_size):
    distance = compare(*feature_sets(200, count))
    assert distance.subset_size == subset_size
    assert distance.kid_subset_std > 1e-4


@pytest.mark.parametrize("measure", [compare, mmd2, fid])
def test_a_set_of_one_is_refused_by_name(measure):
    with pytest.raises(UserError, match="the fake set has 1"):
        measure(*feature_sets(5, 1))


def test_distances_do_not_import_tensorflow():
    program = "import sys, editcore.metrics.kid; sys.exit('tensorflow' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program], cwd=TESTS.parent, check=False).returncode == 0
