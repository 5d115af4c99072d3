"""Turn objects of one class into another, shape and all (Gokaslan).

translator = instamask.Translator.load("runs/translate-giraffe-sheep-grabcut")
result = translator.translate(image, to="sheep", boxes=[(x0, y0, x1, y1)])
"""

from typing import TYPE_CHECKING

from editbase.environment import lazy_attributes
from editbase.errors import UserError

if TYPE_CHECKING:
    from instamask.inference.translator import Translation, Translator

__all__ = ["Translation", "Translator", "UserError"]
__getattr__ = lazy_attributes("instamask.inference.translator", __all__)
