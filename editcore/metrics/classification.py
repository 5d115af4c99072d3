"""How well class scores match image-level labels."""

import numpy as np


def average_precision(scores: np.ndarray, shown: np.ndarray) -> float:
    """The mean, over the photos that show a class, of the precision among those that score at least as high."""
    everyone, positives = np.sort(scores), np.sort(scores[shown])
    hits = len(positives) - np.searchsorted(positives, positives)
    return float(np.mean(hits / (len(everyone) - np.searchsorted(everyone, positives))))


def label_scores(logits: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    """For [photos, classes] arrays, with the decision at logit 0. Class means skip classes that no photo shows."""
    shown, found = labels > 0, logits > 0
    hits, present = (shown & found).sum(axis=0), np.flatnonzero(shown.any(axis=0))
    if not len(present):
        return {}
    return {
        "recall": float(hits.sum() / shown.sum()),
        "precision": float(hits.sum() / max(int(found.sum()), 1)),
        "f1": float(2 * hits.sum() / (shown.sum() + found.sum())),
        "class_f1": float(np.mean(2 * hits[present] / (shown.sum(axis=0) + found.sum(axis=0))[present])),
        "map": float(np.mean([average_precision(logits[:, number], shown[:, number]) for number in present])),
    }
