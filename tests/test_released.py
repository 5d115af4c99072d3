"""Run folders of format 1 still open. `reference/released.json` describes one that the first release wrote."""

import hashlib
import json
from pathlib import Path
from types import SimpleNamespace

import pytest

from data_prep.errors import UserError
from editcore.devices import Devices
from editcore.run import Run
from editcore.step import Stepper
from instamask.config import TranslateConfig
from instamask.trainer import TranslateTask
from instamask.translator import Translator

RELEASED = json.loads((Path(__file__).parent / "reference" / "released.json").read_text())


@pytest.fixture
def run(tmp_path):
    (tmp_path / "config.json").write_text(json.dumps(RELEASED["description"]))
    return Run(tmp_path)


def test_its_command_still_continues_it_with_the_same_variables(run):
    run.require_free_for(config := TranslateConfig(data="/photos", source="giraffe", target="sheep"))
    devices = Devices.find("float32")
    with devices.building():
        task = TranslateTask(config, SimpleNamespace(sampler=None, facts={}, filler=None), [], None, None)
        state = Stepper(task, config, devices).state()
    shapes = sorted((name, list(variable.shape)) for name, variable in state.items())
    assert hashlib.sha256(json.dumps(shapes).encode()).hexdigest() == RELEASED["variables"]


def test_it_says_how_to_learn_to_find_objects(run):
    translator = Translator(run, None, 0)
    assert not translator.can_find
    with pytest.raises(UserError, match="repeat the run's training command"):
        translator.find(None, 0)
