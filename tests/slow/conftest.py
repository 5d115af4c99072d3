"""Trained runs, which the slow tests share."""

import functools
import gc
import importlib
import inspect
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pytest
import skimage.data
from tensorflow.python.framework import ops

import instamask
import objrm
from data_prep.geometry import resize_area
from editcore.run import Run
from editcore.serving.export import write_saved_model
from editcore.training.loop import Trainer
from objrm.config import RemoveConfig
from objrm.training.task import prepare
from train_tf import TASKS

RELEASED = Path(__file__).parents[1] / "reference" / "format-1.tar.xz"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests that share a trained run stay in one process, so that it is trained once."""
    for item in items:
        for run in {"trained", "removal_run"}.intersection(item.fixturenames):
            item.add_marker(pytest.mark.xdist_group(run))


@pytest.fixture(autouse=True)
def graphs_released():
    """TensorFlow keeps each graph that has a custom gradient for good. Over all the tests, that is over 10 GB."""
    yield
    registry = ops._gradient_registry._registry
    if names := [name for name in registry if name.startswith("CustomGradient")]:
        for name in names:
            del registry[name]
        gc.collect()


@pytest.fixture(scope="session")
def make_task(tiny, demo):
    """By task name, what its `prepare` gives for the tiny config."""

    return functools.cache(lambda task: importlib.import_module(TASKS[task][1]).prepare(tiny[task], demo))


@pytest.fixture(scope="session")
def trained(tiny, make_task, tmp_path_factory):
    """A finished translation run."""

    run = Run(tmp_path_factory.mktemp("work") / "runs" / "tiny")
    Trainer(make_task("translate"), tiny["translate"], run).train()
    return run


@pytest.fixture(scope="session")
def translator(trained, load_once):
    return load_once(instamask.Translator, trained.folder)


@pytest.fixture(scope="session")
def quick_removal(demo):
    """The default recipe, made small."""

    changes = {"size": 112, "search.size": 112, "schedule_steps": 250, "class_maps.own_from": 150}
    shared = {"data": str(demo.root), "batch_size": 8, "precision": "float32", "classifier_optimizer.rate": 0.02}
    return RemoveConfig().changed(shared | changes).completed(demo)


@pytest.fixture(scope="session")
def removal_run(quick_removal, demo, tmp_path_factory):
    """A finished removal run."""

    run = Run(tmp_path_factory.mktemp("removal") / "run")
    Trainer(prepare(quick_removal, demo), quick_removal, run).train()
    return run


@pytest.fixture(scope="session")
def remover(removal_run, load_once):
    return load_once(objrm.Remover, removal_run.folder)


@pytest.fixture(scope="session")
def load_once():
    """A model's real `load`, called once for each set of arguments, as tracing its graphs takes seconds."""
    models, loads = {}, {kind: kind.load for kind in (instamask.Translator, objrm.Remover)}

    def load(kind, *arguments, **options):
        (given := inspect.signature(loads[kind]).bind(*arguments, **options)).apply_defaults()
        named = given.arguments | {"run": given.arguments["run"] and Path(given.arguments["run"]).resolve()}
        if (key := (kind, *named.values())) not in models:
            models[key] = loads[kind](*arguments, **options)
        return models[key]

    return load


@pytest.fixture
def loaded(load_once, monkeypatch):
    """Commands share the models that they load with other tests that asked for the very same."""
    for kind in (instamask.Translator, objrm.Remover):
        monkeypatch.setattr(kind, "load", classmethod(load_once))


@pytest.fixture(scope="session")
def shipped(load_once):
    return load_once(objrm.Remover)


@pytest.fixture(scope="session")
def two_people():
    """The cameraman, and beside him a smaller one."""
    camera = np.dstack([skimage.data.camera()] * 3)
    beside = np.pad(resize_area(camera[:, :384], 341, 256), [(171, 0), (0, 0), (0, 0)], "edge")
    return np.hstack([camera, beside])


@pytest.fixture
def export_only(monkeypatch):
    """Limits exports to one signature. Each takes seconds, and the exports of the shared runs have them all."""

    def limit(name, *, checked):
        def write(folder, signatures, *rest):
            one = signatures[name]
            write_saved_model(folder, {name: one._replace(examples=one.examples[:1] if checked else ())}, *rest)

        for package in ("instamask", "objrm"):
            monkeypatch.setattr(f"{package}.inference.export.write_saved_model", write)

    return limit


@pytest.fixture(scope="session")
def unpacked_release(tmp_path_factory):
    with tarfile.open(RELEASED) as archive:
        archive.extractall(folder := tmp_path_factory.mktemp("release"), filter="data")
    return folder


@pytest.fixture
def released(command, unpacked_release, tmp_path, monkeypatch):
    """Runs a command line beside `demo/` and a release's small `runs/` of every task. Gives what it printed."""
    shutil.copytree(unpacked_release, tmp_path, dirs_exist_ok=True)
    for file in tmp_path.rglob("*.json"):
        file.write_text(file.read_text().replace("/released", tmp_path.as_posix()))
    monkeypatch.chdir(tmp_path)

    def run(line):
        name, *arguments = line.split()
        module = importlib.import_module(name if name.endswith("_tf") else f"{name}.__main__")
        status, out, err = command(module.main, *arguments)
        assert status == 0, err
        return out

    return run
