"""Remove every object of a class from a photo (Shetty et al., 2018).

result = objrm.Remover.load().remove(image, ["person"])
"""

from typing import TYPE_CHECKING

from data_prep.environment import on_demand
from data_prep.errors import UserError

if TYPE_CHECKING:
    from objrm.remover import Removal, Remover

__all__ = ["Removal", "Remover", "UserError"]
__getattr__ = on_demand("objrm.remover", __all__)
