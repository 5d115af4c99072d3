"""Small files with the inputs of MI-GAN and LaMa, which fill a hole with the mean of what they are told is known."""

import numpy as np
import onnx
import pytest
import tensorflow as tf

from editbase.errors import UserError
from editcore.inpaint.inpainter import load_inpainter
from objrm.__main__ import main

MEAN = """
    sums = ReduceMean<axes = [2, 3]>(seen)
    share = ReduceMean<axes = [2, 3]>(known)
    shape = Shape(seen)
    mean = Div(sums, share)
    plain = Expand(mean, shape)
"""
GRAPHS = {
    "migan_pipeline": f"""(uint8[n, 3, h, w] image, uint8[n, 1, h, w] mask) => (uint8[n, 3, h, w] result)
        <float full = {{255}}> {{
        levels = Cast<to = 1>(mask)  known = Div(levels, full)  pixels = Cast<to = 1>(image)  seen = Mul(pixels, known)
        {MEAN} result = Cast<to = 2>(plain) }}""",
    "migan": f"""(float[1, 4, 256, 256] input) => (float[1, 3, 256, 256] output)
        <float half = {{0.5}}, int64[2] parts = {{1, 3}}> {{
        centred, seen = Split<axis = 1>(input, parts)  known = Add(centred, half)
        {MEAN} output = Identity(plain) }}""",
    "lama": f"""(float[n, 3, 512, 512] image, float[n, 1, 512, 512] mask) => (float[n, 3, 512, 512] output)
        <float one = {{1}}, float full = {{255}}> {{
        known = Sub(one, mask)  seen = Mul(image, known)
        {MEAN} output = Mul(plain, full) }}""",
    "other": "(float[n, 8] input) => (float[n, 8] output) { output = Identity(input) }",
}


def saved(kind, folder):
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 17]> model {GRAPHS[kind]}')
    onnx.save(model, file := folder / f"{kind}.onnx")
    return file


@pytest.mark.parametrize("kind", ["migan_pipeline", "migan", "lama"])
def test_each_published_signature_gets_its_ranges_and_its_mask_the_right_way_round(kind, tmp_path):
    hole = np.pad(np.ones((40, 50), bool), 30)
    photo = np.where(hole[..., None], np.uint8([255, 0, 255]), np.uint8([200, 120, 40]))
    filled = load_inpainter(saved(kind, tmp_path)).fill(tf.constant(photo), tf.constant(hole)).numpy()
    np.testing.assert_allclose(filled[33:67, 33:77], np.full((34, 44, 3), (200, 120, 40)), atol=3)


def test_another_file_is_refused_and_so_is_an_export(command, tmp_path):
    with pytest.raises(UserError, match="neither MI-GAN's inputs nor LaMa's"):
        load_inpainter(saved("other", tmp_path))
    status, _, err = command(main, "export", "--inpainter", saved("lama", tmp_path), "--out", tmp_path / "model")
    assert status == 1 and "A SavedModel cannot hold" in err
