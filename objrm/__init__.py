"""Remove every object of a class from a photo (Shetty et al., 2018).

result = objrm.Remover.load().remove(image, ["person"])
"""

from typing import TYPE_CHECKING, Any

from data_prep.errors import UserError
from editcore.environment import load_tensorflow

if TYPE_CHECKING:
    from objrm.remover import Removal, Remover

__all__ = ["Removal", "Remover", "UserError"]


def __getattr__(name: str) -> Any:
    """TensorFlow takes seconds to import, so that waits until a remover is asked for."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    load_tensorflow()
    from objrm import remover

    return getattr(remover, name)
