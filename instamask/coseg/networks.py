"""The network that a config names, and the features that it works on."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import keras

from editcore.backbones import Dino
from editcore.features import cache_features
from instamask.coseg.attention import AttentionNetwork
from instamask.coseg.config import CosegConfig
from instamask.coseg.direction import DirectionNetwork

Network = DirectionNetwork | AttentionNetwork


def make_network(config: CosegConfig) -> Network:
    return DirectionNetwork(config) if config.network == "direction" else AttentionNetwork(config)


def make_backbone(config: CosegConfig, network: Network) -> keras.Layer:
    return network.encoder if isinstance(network, AttentionNetwork) else Dino([config.dino_block], shared=True)


def features_of(photos: Sequence[Path], size: int, config: CosegConfig, backbone: keras.Layer) -> list[Path]:
    """A cached file for each photo."""
    if isinstance(backbone, Dino):
        name = f"{Dino.REPOSITORY} {config.dino_block}"
    else:
        name = hashlib.sha256(b"".join(array.tobytes() for array in backbone.get_weights())).hexdigest()
    return cache_features(photos, lambda: backbone, name, size)
