"""Published weights, fetched once from Hugging Face or read from a local folder."""

import os
from pathlib import Path

import numpy as np

from editbase.errors import UserError
from editcore.checkpoint import load_arrays

FOLDER_VARIABLE = "SCENEEDIT_PRETRAINED"
_FILE = "model.safetensors"


def pretrained_weights(repository: str) -> dict[str, np.ndarray]:
    """The arrays of a model such as `facebook/dinov2-small`, under PyTorch's names and in its layouts."""
    if folder := os.environ.get(FOLDER_VARIABLE):
        path = Path(folder, repository, _FILE)
        if not path.is_file():
            raise UserError(f"{FOLDER_VARIABLE} is set, but {path} does not exist.")
        return load_arrays(path)
    return load_arrays(Path(_download(repository)))


def _download(repository: str) -> str:
    import huggingface_hub

    cached = huggingface_hub.try_to_load_from_cache(repository, _FILE)
    if isinstance(cached, str):
        return cached
    try:
        return huggingface_hub.hf_hub_download(repository, _FILE)
    except OSError as error:
        raise UserError(
            f"Cannot download {repository} from Hugging Face ({type(error).__name__}). "
            f"To work offline, save it as FOLDER/{repository}/{_FILE} and set {FOLDER_VARIABLE}=FOLDER."
        ) from error


def fold_batch_norm(
    weights: dict[str, np.ndarray], conv: str, norm: str, epsilon: float
) -> tuple[np.ndarray, np.ndarray]:
    """The kernel [out, in, rows, columns] and the bias of one convolution that does the work of both named layers."""
    scale = weights[f"{norm}.weight"] / np.sqrt(weights[f"{norm}.running_var"] + epsilon)
    bias = weights[f"{norm}.bias"] - scale * weights[f"{norm}.running_mean"]
    return weights[f"{conv}.weight"] * scale[:, None, None, None], bias
