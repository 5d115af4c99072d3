"""Where a trained remover is: in a run folder, or in the package. Nothing here imports TensorFlow."""

from pathlib import Path

from safetensors import safe_open

from editcore.run import Run
from objrm.config import RemoveConfig

SHIPPED = Path(__file__).parent / "weights" / "pascal.safetensors"


def model_config(run: str | Path | None) -> RemoveConfig:
    """A run's config or, for None, the shipped model's."""
    if run is not None:
        return Run(run).config(RemoveConfig)
    with safe_open(SHIPPED, "numpy") as file:
        return RemoveConfig.model_validate_json(file.metadata()["config"])
