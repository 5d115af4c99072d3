import gc
import os
import shutil
import sys
from functools import partial
from pathlib import Path

import pytest
from hypothesis import settings

from data_prep.demo import write_demo
from data_prep.readers import read_dataset
from editbase.environment import load_tensorflow

settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")

load_tensorflow()
gc.set_threshold(200_000)  # tracing makes millions of objects, and few are garbage

import tensorflow as tf  # noqa: E402
from tensorflow.python.framework import ops  # noqa: E402

# Each traced operation would keep its Python stack, which is deep under pytest, and copy it when its graph first runs.
ops._create_c_op = partial(ops._create_c_op, extract_traceback=False)

tf.config.set_visible_devices([], "GPU")
tf.config.set_logical_device_configuration(
    tf.config.list_physical_devices("CPU")[0], [tf.config.LogicalDeviceConfiguration()] * 2
)


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["SCENEEDIT_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def two_replicas():
    """One strategy for all tests: two in a process would give their collectives the same keys."""
    return tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """A small demo set."""
    folder = tmp_path_factory.mktemp("data") / "demo"
    write_demo(folder, train=8, val=3)
    return read_dataset(folder)


@pytest.fixture(scope="session")
def photos():
    """The folder of real datasets."""
    if "SCENEEDIT_TEST_DATA" not in os.environ:
        pytest.skip("SCENEEDIT_TEST_DATA is not set")
    return Path(os.environ["SCENEEDIT_TEST_DATA"])


@pytest.fixture(scope="session")
def tiny(demo):
    """For each task, a config that trains in seconds."""
    from editcore.inpaint.config import InpaintConfig
    from editcore.segment.boxhead.config import BoxHeadConfig
    from editcore.segment.coseg.config import CosegConfig
    from editcore.segment.grabcut.config import GrabCutConfig
    from instamask.config import TranslateConfig
    from instamask.upscaler.config import UpscaleConfig
    from objrm.config import RemoveConfig
    from objrm.evaluation.judge.config import JudgeConfig

    shared = {"data": str(demo.root), "batch_size": 4, "precision": "float32", "optimizer.warmup": 0}
    translate = {
        "source": "longneck",
        "target": "puffball",
        "supervision": "full",
        "size": 32,
        "smallest_object": 20,
        "schedule_steps": 140,
        "polish_steps": 10,
        "generator_decay": 0.8,
        "optimizer.rate": 4e-3,
        "generator.image_encoder": (8, 16),
        "generator.mask_encoder": (8, 16),
        "generator.trunk_dilations": (2,),
        "generator.image_decoder": (16,),
        "generator.mask_decoder": (16,),
        "discriminator.scales": (1,),
        "discriminator.image_encoder": (8, 8),
        "discriminator.mask_encoder": (4, 4),
        "discriminator.head_width": 8,
        "discriminator.dino_blocks": (1,),
        "discriminator.dino_size": 28,
        "discriminator.dino_width": 8,
        "loss.partner_colour": 20,
    }
    grabcut = {"sizes": (56,), "blocks": (1,), "width": 32, "schedule_steps": 60, "optimizer.rate": 4e-3}
    coseg = {"size": 112, "group_size": 112, "dino_block": 2, "width": 8, "schedule_steps": 80, "optimizer.rate": 0.01}
    boxhead = {"size": 112, "blocks": (1, 2), "width": 32, "depth": 1, "schedule_steps": 150, "optimizer.rate": 5e-3}
    inpaint = {"size": 32, "width": 8, "blocks": 1, "critic_width": 4, "critic_blocks": (1,), "adversarial_from": 1}
    upscale = inpaint | {"size": 24, "smallest_object": 24}
    remove = {
        "dino_block": 1,
        "size": 56,
        "search.size": 56,
        "width": 16,
        "prior_width": 4,
        "inpainter.network": "paper",
        "inpainter.training": "alternating",
        "inpainter.turn": 1,
        "inpainter.size": 32,
        "inpainter.width": 2,
        "inpainter.critic_width": 2,
        "search.mask": 0.03,  # so that an untrained generator's masks reach the buffer
    }
    return {
        "remove": RemoveConfig().changed(shared | remove).completed(demo),
        "judge": JudgeConfig().changed(shared | {"size": 64, "schedule_steps": 100}).completed(demo),
        "translate": TranslateConfig().changed(shared | translate),
        "grabcut": GrabCutConfig().changed(shared | grabcut),
        "boxhead": BoxHeadConfig().changed(shared | boxhead),
        "coseg": CosegConfig().changed(shared | coseg),
        "inpaint": InpaintConfig().changed(shared | inpaint),
        "upscale": UpscaleConfig().changed(shared | upscale),
    }


@pytest.fixture
def open_tab():
    """Opens tabs of a real browser. Any request beyond the `site` or a file, and any script error, fails the test."""
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        browser, trouble = playwright.chromium.launch(executable_path=chromium), []

        def new_tab(site="file:", **options):
            tab = browser.new_page(offline=site == "file:", **options)
            tab.on("request", lambda request: request.url.startswith((site, "blob:")) or trouble.append(request.url))
            tab.on("pageerror", lambda error: trouble.append(error))
            return tab

        yield new_tab
    assert not trouble


@pytest.fixture
def page(open_tab):
    return open_tab()


@pytest.fixture
def web(tmp_path):
    """The browser editor, serving the folder `photos` in this process."""
    from web_server import running

    (tmp_path / "photos").mkdir()
    with running(tmp_path) as server:
        yield server


@pytest.fixture
def command(monkeypatch, capsys):
    """Run a command's `main` in this process. Gives its status, its output, and what it wrote or exited with."""

    def run(main, *arguments):
        monkeypatch.setattr(sys, "argv", ["command", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        out, err = capsys.readouterr()
        code = stop.value.code
        return (1, out, err + code) if isinstance(code, str) else (code or 0, out, err)

    return run
