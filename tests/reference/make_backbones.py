"""Writes backbones.json: slices of what the PyTorch DINOv2, VGG-16, ResNet-18 and LPIPS give on seeded noise.

Run it in an environment of its own, with torch, timm, transformers and lpips.
"""

import json
from pathlib import Path

import lpips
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


def resnet():
    model = timm.create_model("resnet18.a1_in1k", pretrained=True, features_only=True).eval()
    for number, maps in enumerate(model(normalised_noise(96))[1:]):
        yield f"resnet/{number}", maps.permute(0, 2, 3, 1)[0, :: len(maps[0, 0]) - 1, :: len(maps[0, 0]) - 1, ::8]


def perceptual():
    """The distance of two noise images, with no channel weights and with seeded ones."""
    rng, trunk = np.random.default_rng(0), timm.create_model("vgg16.tv_in1k", pretrained=True).features.state_dict()
    images = torch.from_numpy(rng.integers(0, 256, (2, 64, 64, 3)) / 127.5 - 1).float().permute(0, 3, 1, 2)
    for name, weighted in (("perceptual", False), ("lpips", True)):
        model = lpips.LPIPS(pretrained=False, net="vgg", lpips=weighted, pnet_rand=True, verbose=False).eval()
        model.net.load_state_dict({key: trunk[key.partition(".")[2]] for key in model.net.state_dict()})
        for layer in model.lins if weighted else ():
            layer.model[1].weight.copy_(torch.from_numpy(rng.random(layer.model[1].weight.shape)))
        yield name, model(images[:1], images[1:]).squeeze()


if __name__ == "__main__":
    with torch.no_grad():
        reference = {
            name: values.double().numpy().round(6).tolist()
            for name, values in (*dino(), *vgg(), *resnet(), *perceptual())
        }
    Path(__file__).with_name("backbones.json").write_text(json.dumps(reference) + "\n")
