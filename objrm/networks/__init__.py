"""The remover's networks, as a config chooses them."""

import keras

from editcore.inpaint.inpainter import load_inpaint_network
from editcore.nn.backbones import Dino, Vgg
from editcore.segment.classes.network import DinoMasker
from objrm.config import RemoveConfig
from objrm.networks.fast import DinoClassifier
from objrm.networks.paper import PaperInpainter, VggClassifier, VggMasker


def make_masker(config: RemoveConfig) -> DinoMasker | VggMasker:
    return (DinoMasker if config.backbone == "dino" else VggMasker)(len(config.classes), config.width)


def make_classifier(config: RemoveConfig) -> DinoClassifier | VggClassifier:
    if config.backbone == "dino":
        return DinoClassifier(len(config.classes), config.class_maps.backdrop, config.class_maps.centring)
    return VggClassifier(len(config.classes), config.width)


def make_backbone(config: RemoveConfig, *, for_masks: bool) -> keras.Layer:
    """The paper's two heads both read VGG's relu5_1, but for masks its last two poolings are left out."""
    if config.backbone == "dino":
        return Dino([config.dino_block])
    return Vgg(stages=5, last_layers=1, poolings=2 if for_masks else 4)


def make_inpaint_network(config: RemoveConfig) -> keras.Layer:
    if config.inpainter.network == "shipped":
        return load_inpaint_network()
    return PaperInpainter(config.inpainter.width, config.inpainter.size)
