"""The sheet of a run's edits that `eval_tf.py --kid` draws, and `--table` takes its tiles from."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from data_prep.files import folder_name
from data_prep.sheets import contact_sheet, tile_of
from instamask.protocol import CROP_SIZE

SHOWN, _ACROSS = 20, 10


def sheet_file(folder: Path, split: str, target: str) -> Path:
    return folder / f"{folder_name(split)}-to-{folder_name(target)}.png"


def pairs_sheet(pairs: Sequence[Sequence[np.ndarray]]) -> np.ndarray:
    """Each input above its edit."""
    starts = range(0, len(pairs), _ACROSS)
    rows = [[pair[side] for pair in pairs[start : start + _ACROSS]] for start in starts for side in (0, 1)]
    return contact_sheet(rows, CROP_SIZE)


def pair_in(sheet: np.ndarray, number: int) -> list[np.ndarray]:
    row, column = divmod(number, _ACROSS)
    return [tile_of(sheet, 2 * row + side, column, CROP_SIZE) for side in (0, 1)]
