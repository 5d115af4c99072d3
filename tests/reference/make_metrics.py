"""Writes metrics.json: what timm and torch-fidelity give on the inputs of test_inception.py and test_kid.py.

Run it in an environment of its own, with torch, timm, torch-fidelity and scikit-image.
"""

import json
from pathlib import Path

import numpy as np
import skimage.data
import timm
import torch
from torch_fidelity.metric_fid import fid_features_to_statistics, fid_statistics_to_metric
from torch_fidelity.metric_kid import kid_features_to_metric

FEATURE_SETS = [(40, 40, 256), (300, 200, 16), (1100, 1100, 8)]


def inception():
    model = timm.create_model("inception_v3.tv_in1k", pretrained=True).eval()
    noise = np.random.default_rng(0).integers(0, 256, (299, 299, 3), dtype=np.uint8)
    inputs = []
    for image in (noise, skimage.data.chelsea(), skimage.data.astronaut()):
        pixels = torch.from_numpy(image).permute(2, 0, 1)[None].float()
        scaled = torch.nn.functional.interpolate(pixels, (299, 299), mode="bicubic", antialias=True)
        inputs.append(scaled.clamp(0, 255) / 127.5 - 1)
    with torch.no_grad():
        maps = model.forward_features(torch.cat(inputs))
        features, logits = model.forward_head(maps, pre_logits=True), model.forward_head(maps)
    return {"features": rounded(features[:, ::32]), "logits": rounded(logits[:, ::20])}


def distances(real_count, fake_count, dimensions):
    rng = np.random.default_rng(0)
    real = torch.from_numpy(rng.random((real_count, dimensions)))
    fake = torch.from_numpy(1.2 * rng.random((fake_count, dimensions)))
    statistics = fid_features_to_statistics(real), fid_features_to_statistics(fake)
    case = {"real_count": real_count, "fake_count": fake_count, "dimensions": dimensions}
    case["fid"] = fid_statistics_to_metric(*statistics, verbose=False)["frechet_inception_distance"]
    # torch-fidelity's KID takes equal numbers from both sets. One subset of everything is the estimate itself.
    count = min(real_count, fake_count)
    kid = kid_features_to_metric(real[:count], fake[:count], kid_subsets=1, kid_subset_size=count, verbose=False)
    return case | {"kid": kid["kernel_inception_distance_mean"]}


def rounded(values):
    return values.double().numpy().round(6).tolist()


if __name__ == "__main__":
    reference = {"inception": inception(), "distances": [distances(*sizes) for sizes in FEATURE_SETS]}
    Path(__file__).with_name("metrics.json").write_text(json.dumps(reference) + "\n")
