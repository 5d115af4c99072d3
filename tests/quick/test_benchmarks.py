"""The benchmarks' bookkeeping. Nothing here is timed."""

import json
from argparse import Namespace

from benchmarks import __main__ as command
from benchmarks.baselines import central_box
from benchmarks.inputs import Inputs
from benchmarks.measure import NotHere, Row
from benchmarks.scale import coco_of_size
from data_prep.readers import read_dataset


def test_higher_ratios_are_better_and_rows_that_cannot_run_are_left_out(monkeypatch, tmp_path, capsys):
    def section(_):
        yield Row.cost("quick", 2, 8, "s", target=3)
        yield Row.rate("slow", 1.5, 3, "photos/s")
        raise NotHere("a GPU")

    monkeypatch.setitem(command.SECTIONS, "made-up", section)
    command.benchmark(Namespace(data=tmp_path, run=None, only=["made-up"], json=tmp_path / "rows.json"))
    rows = json.loads((tmp_path / "rows.json").read_text())
    assert [(row["name"], row["ratio"], row["target"]) for row in rows] == [("quick", 4, 3), ("slow", 0.5, 1)]
    assert "it needs a GPU" in capsys.readouterr().err


def test_the_enlarged_set_has_full_cocos_annotations_to_a_photo(tmp_path):
    records = read_dataset(coco_of_size(Inputs(None, tmp_path), 590), masks=True).records
    assert (len(records), sum(len(record.instances) for record in records)) == (590, 4300)
    assert all(record.path.is_file() for record in records)


def test_a_central_box_of_half_the_sides():
    box = central_box(0.5, 8, 12)
    assert box[2:6, 3:9].all() and (box > 0).sum() == 24
