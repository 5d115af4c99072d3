"""Published weights, fetched once from Hugging Face or read from a local folder, and pinned by their checksums."""

import errno
import os
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from editbase.cache import file_digest
from editbase.errors import UserError
from editcore.checkpoint import load_arrays

FOLDER_VARIABLE = "SCENEEDIT_PRETRAINED"
_FILE = "model.safetensors"


class Pretrained(NamedTuple):
    sha256: str
    """Our heads were trained on these very weights, and would give wrong edits on any others."""
    licence: str
    """As its model card states it."""
    authors: str


MODELS = {
    "facebook/dinov2-small": Pretrained(
        "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1", "Apache-2.0", "Meta Platforms, Inc."
    ),
    "timm/vgg16.tv_in1k": Pretrained(
        "57b026918159a6bf9faf8405c3a551903768e7138989d9c6224a14227203fad8", "BSD-3-Clause", "torchvision's authors"
    ),
    "timm/resnet18.a1_in1k": Pretrained(
        "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612", "Apache-2.0", "timm's authors"
    ),
    "timm/inception_v3.tv_in1k": Pretrained(
        "9c452c63a67fd03a38a78c401ba12d4be0e926df63c93403de3a29f6df20fefb", "Apache-2.0", "torchvision's authors"
    ),
}


def pretrained_weights(repository: str) -> dict[str, np.ndarray]:
    """The arrays of one of `MODELS`, under PyTorch's names and in its layouts."""
    if folder := os.environ.get(FOLDER_VARIABLE):
        if not (path := Path(folder, repository, _FILE)).is_file():
            raise UserError(f"{FOLDER_VARIABLE} is set, but {path} does not exist.")
    else:
        path = Path(_download(repository))
    _verify(path.resolve(), repository)
    return load_arrays(path)


def licence_notice(repository: str) -> str:
    """For an export that holds the model."""
    model = MODELS[repository]
    return (
        f"This model contains the weights of {repository} (https://huggingface.co/{repository}), by {model.authors}, "
        f"rearranged for inference. Their licence is {model.licence} (https://spdx.org/licenses/{model.licence}).\n"
    )


@cache
def _verify(path: Path, repository: str) -> None:
    if file_digest(path) != MODELS[repository].sha256:
        raise UserError(
            f"{path} is damaged, or is another version of {repository} than the one with the SHA-256 "
            f"{MODELS[repository].sha256}: delete it and download it again."
        )


def _download(repository: str) -> str:
    import huggingface_hub

    cached = huggingface_hub.try_to_load_from_cache(repository, _FILE)
    if isinstance(cached, str):
        return cached
    try:
        return huggingface_hub.hf_hub_download(repository, _FILE)
    except Exception as error:  # each of its HTTP libraries has errors of its own
        if any(os.strerror(number) in str(error) for number in (errno.ENOSPC, errno.EDQUOT)):
            raise UserError(
                f"There is no room for {repository} in {huggingface_hub.constants.HF_HUB_CACHE}: make some, "
                "or set HF_HOME to another folder."
            ) from error
        raise UserError(
            f"Cannot download {repository} from Hugging Face ({type(error).__name__}): check the connection and try "
            f"again. To work offline, save it as FOLDER/{repository}/{_FILE} and set {FOLDER_VARIABLE}=FOLDER."
        ) from error


def fold_batch_norm(
    weights: dict[str, np.ndarray], conv: str, norm: str, epsilon: float
) -> tuple[np.ndarray, np.ndarray]:
    """The kernel [out, in, rows, columns] and the bias of one convolution that does the work of both named layers."""
    scale = weights[f"{norm}.weight"] / np.sqrt(weights[f"{norm}.running_var"] + epsilon)
    bias = weights[f"{norm}.bias"] - scale * weights[f"{norm}.running_mean"]
    return weights[f"{conv}.weight"] * scale[:, None, None, None], bias
