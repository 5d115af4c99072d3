"""A plain word on how far a trained remover can be trusted, from what its held-out photos can show."""

from collections.abc import Sequence

import numpy as np
from scipy.stats import binomtest

_ENOUGH = 10  # held-out photos of a class, below which a rate says little
_GOOD, _POOR = 0.8, 0.6


def verdict(found: np.ndarray, shown: np.ndarray, classes: Sequence[str], edited: Sequence[bool]) -> str:
    """From boolean [photos, classes] arrays, and from whether each edit on the sheet removed anything."""
    if not (count := int(shown.sum())):
        return "No held-out photo shows a class, so nothing says how far to trust this run: add photos."
    hits, false = int((found & shown).sum()), int((found & ~shown).sum())
    least = binomtest(hits, count).proportion_ci(0.9, "wilson").low
    lines = [
        f"On {len(shown)} held-out photos it finds the class {hits} times in {count}, so expect at least {least:.0%} "
        f"on photos like them. It sees a class that is not there {false} times."
    ]
    if hits < _POOR * count or false > hits or 2 * sum(edited) < len(edited):
        lines.append("Do not rely on it yet: train it further, or on more photos.")
    elif least < _GOOD:
        lines.append("Check each edit.")
    counts, recalls = shown.sum(axis=0), (found & shown).sum(axis=0) / np.maximum(shown.sum(axis=0), 1)
    for what, which in (("Often missed", (recalls < _POOR) & (counts > 0)), ("Too few to judge", counts < _ENOUGH)):
        if names := np.array(classes)[which].tolist():
            lines.append(f"{what}: {', '.join(names[:8])}{f' and {len(names) - 8} more' * (len(names) > 8)}.")
    lines.append("None of this shows that objects go whole: look on the sheet for heads, legs and rims left standing.")
    return " ".join(lines)
