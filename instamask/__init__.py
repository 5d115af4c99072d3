"""Turn objects of one class into another, shape and all (Gokaslan).

translator = instamask.Translator.load("runs/translate-giraffe-sheep-grabcut")
result = translator.translate(image, to="sheep", boxes=[(x0, y0, x1, y1)])
"""

from typing import TYPE_CHECKING, Any

from data_prep.errors import UserError
from editcore.environment import load_tensorflow

if TYPE_CHECKING:
    from instamask.translator import Translation, Translator

__all__ = ["Translation", "Translator", "UserError"]


def __getattr__(name: str) -> Any:
    """TensorFlow takes seconds to import, so that waits until a translator is asked for."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    load_tensorflow()
    from instamask import translator

    return getattr(translator, name)
