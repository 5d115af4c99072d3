"""The flags that choose other weights, through to their results."""

from pathlib import Path

import numpy as np
import pytest
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

import instamask
import objrm
from data_prep.images import read_photo
from data_prep.records import Instance
from editcore.inpaint.inpainter import Inpainter
from editcore.nn.kernels import use_kernels
from editcore.serving.export import run_saved_model
from instamask.masks.sources import mask_source

PHOTO, BOX = Path("demo/val/demo-val-000.png"), (30, 20, 100, 115)
COMMANDS = {
    "translate": f"instamask translate {PHOTO} --run runs/translate --to puffball --box {','.join(map(str, BOX))}",
    "remove": f"objrm remove {PHOTO} --run runs/remove --classes longneck",
}


def edited(released, line, suffix="png"):
    released(f"{line} --out out --overwrite")
    return read_photo(Path("out", f"{PHOTO.stem}.{suffix}")).pixels


def differ(first, second):
    return (np.abs(first.astype(int) - second) > 1).mean() > 0.01


def test_mask_run_turns_the_boxes_into_masks(released):
    photo = read_photo(PHOTO).pixels
    own, shipped = (
        mask_source("grabcut", run).instance_map(photo, [Instance("", BOX)]) for run in ("runs/grabcut", None)
    )
    expected = instamask.Translator.load("runs/translate").translate(photo, "puffball", mask=own).image
    assert (own != shipped).any()
    np.testing.assert_array_equal(edited(released, f"{COMMANDS['translate']} --mask-run runs/grabcut"), expected)


@pytest.mark.parametrize(("task", "default", "other"), [("translate", "best", "latest"), ("remove", "latest", "best")])
@use_kernels("portable")
def test_another_checkpoint_and_inpainter_edit_and_export(released, task, default, other, export_only):
    """With the default checkpoint spoiled, only the other can serve."""
    shipped, flags = edited(released, COMMANDS[task]), f"--checkpoint {other} --inpainter runs/inpaint"
    Path("runs", task, "checkpoints", f"{default}.safetensors").write_text("spoiled")
    with pytest.raises(AssertionError, match="Cannot read the weights"):
        edited(released, COMMANDS[task])
    ours = edited(released, f"{COMMANDS[task]} {flags} --format webp", "webp")
    assert differ(ours, shipped)
    request = (
        ("boxes", {"boxes": [[BOX]], "target": "puffball"})
        if task == "translate"
        else ("serving_default", {"classes": ["longneck"]})
    )
    export_only(request[0], checked=False)
    released(f"{COMMANDS[task].split()[0]} export --run runs/{task} {flags} --out model")
    (served,) = run_saved_model(Path("model"), [(request[0], request[1] | {"photos": read_photo(PHOTO).pixels[None]})])
    np.testing.assert_allclose(served["photos"][0], ours, atol=1)

    graph = SavedModel.FromString(Path("model/saved_model.pb").read_bytes()).meta_graphs[0].graph_def
    nodes = [node for function in graph.library.function for node in function.node_def]
    assert {node.op for node in nodes if node.op.startswith("Conv")} - {"Conv2DBackpropInput"} == {"Conv2D"}
    assert not any(node.attr["_XlaMustCompile"].b for node in nodes if "_XlaMustCompile" in node.attr)


def test_an_inpainter_of_ones_own_needs_only_predict(removal_run):
    class Magenta(Inpainter):
        size = 64

        def predict(self, image, hole):
            return image + hole * ([1, -1, 1] - image)

    photo, mask = np.zeros((40, 50, 3), np.uint8), np.pad(np.ones((10, 20), bool), 15)
    image = objrm.Remover.load(removal_run.folder, inpainter=Magenta()).remove(photo, mask=mask).image
    assert (image[mask] == (255, 0, 255)).all() and not image[:5].any()


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (f"{COMMANDS['remove']} --inpainter runs/judge", "holds a judge run"),
        (f"{COMMANDS['translate']} --run runs/translate-paper --inpainter runs/inpaint", "fills no holes"),
    ],
)
def test_an_inpainter_that_cannot_serve_is_refused(released, line, cause):
    with pytest.raises(AssertionError, match=cause):
        released(f"{line} --out out")
    assert not Path("out").exists()
