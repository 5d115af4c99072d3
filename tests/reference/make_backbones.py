"""Writes backbones.json: slices of what the PyTorch DINOv2 and VGG-16 give on seeded noise.

Run it in an environment of its own, with torch, timm and transformers.
"""

import json
from pathlib import Path

import numpy as np
import timm
import torch
import transformers
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD

VGG_RELUS = (3, 8, 15, 22)  # relu1_2, relu2_2, relu3_3, relu4_3


def normalised_noise(size):
    image = torch.from_numpy(np.random.default_rng(0).uniform(-1, 1, (1, size, size, 3)).astype("float32"))
    pixels = ((image + 1) / 2 - torch.tensor(IMAGENET_DEFAULT_MEAN)) / torch.tensor(IMAGENET_DEFAULT_STD)
    return pixels.permute(0, 3, 1, 2)


def dino():
    """Patch tokens of blocks 6 and 12, counted from 1, after the final layer norm."""
    model = transformers.AutoModel.from_pretrained("facebook/dinov2-small").eval()
    for size in (112, 224):
        tokens = model.embeddings(normalised_noise(size))
        for number, block in enumerate(model.encoder.layer, start=1):
            tokens = block(tokens)
            if number in (6, 12):
                yield f"dino/{size}/{number}", model.layernorm(tokens)[:, 1:][0, ::13, ::48]


def vgg():
    model = timm.create_model("vgg16.tv_in1k", pretrained=True).eval()
    for number, index in enumerate(VGG_RELUS):
        maps = model.features[: index + 1](normalised_noise(64))
        yield f"vgg/{number}", maps.permute(0, 2, 3, 1)[0, ::7, ::7, ::32]


if __name__ == "__main__":
    with torch.no_grad():
        reference = {name: values.double().numpy().round(6).tolist() for name, values in (*dino(), *vgg())}
    Path(__file__).with_name("backbones.json").write_text(json.dumps(reference) + "\n")
