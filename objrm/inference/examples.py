"""`--like`: a class that is learned from a few example photos by cosegmentation, with no training."""

from pathlib import Path

from tensorflow import Tensor

from editcore.nn.graphs import Closure
from editcore.segment.classes.config import Search
from editcore.segment.classes.search import ClassMaps, TiledSearch
from editcore.segment.coseg.config import SHIPPED_COSEG
from editcore.segment.coseg.inference import Cosegmenter
from editcore.segment.stage import ObjectStage
from objrm.config import example_photos

_SETTINGS = Search(present=0.5, present_in_tile=0.9, threshold=0.5)


def example_search(folder: Path, stage: ObjectStage) -> TiledSearch:
    cosegmenter = Cosegmenter(SHIPPED_COSEG)
    prototype = cosegmenter.prototype(example_photos(folder))

    def predict(image: Tensor, features: Tensor) -> Tensor:
        return cosegmenter.class_map(image, features, prototype)

    closure = cosegmenter.closure + Closure(prototype.tobytes())
    return TiledSearch(ClassMaps([folder.name], predict, cosegmenter.config.dino_block, closure), _SETTINGS, stage)
