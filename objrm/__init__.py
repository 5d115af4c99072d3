"""Remove every object of a class from a photo (Shetty et al., 2018).

result = objrm.Remover.load().remove(image, ["person"])
"""

from typing import TYPE_CHECKING

from editbase.environment import lazy_attributes
from editbase.errors import UserError

if TYPE_CHECKING:
    from objrm.inference.remover import Object, Removal, Remover, Scene, Selection

__all__ = ["Object", "Removal", "Remover", "Scene", "Selection", "UserError"]
__getattr__ = lazy_attributes("objrm.inference.remover", __all__)
