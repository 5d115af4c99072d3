"""Turn objects of one class into another, shape and all (Gokaslan).

translator = instamask.Translator.load("runs/translate-giraffe-sheep-grabcut")
result = translator.translate(image, to="sheep", boxes=[(x0, y0, x1, y1)])
"""

from typing import TYPE_CHECKING

from data_prep.environment import on_demand
from data_prep.errors import UserError

if TYPE_CHECKING:
    from instamask.translator import Translation, Translator

__all__ = ["Translation", "Translator", "UserError"]
__getattr__ = on_demand("instamask.translator", __all__)
