"""`eval_tf.py --table`, and the sweeps that end in it."""

import csv
import json
import os
import shutil

import pytest
from safetensors.numpy import save_file

import eval_tf
import sweep_tf
import train_tf
from editbase.tables import table, write_csv
from editcore.metrics.results import cached_result
from editcore.run import Run
from editcore.training.command import make_config, plan


def rows_of(file):
    with file.open(encoding="utf-8") as lines:
        return list(csv.DictReader(lines))


def test_names_stay_text_in_tables(tmp_path):
    write_csv(tmp_path / "t.csv", [{"name": "=SUM(A1)", "kid": -0.5}, {"name": 'a,"b"\n', "kid": None}])
    assert rows_of(tmp_path / "t.csv") == [{"name": "'=SUM(A1)", "kid": "-0.5"}, {"name": 'a,"b"\n', "kid": ""}]
    assert table(["x"], [["<b>a|b\nc"]]).splitlines()[2:] == [r"| \<b\>a\|b c |"]


def test_a_result_is_measured_again_only_for_another_question(tmp_path):
    counter = iter(range(9))
    asked = [({"step": 1}, False), ({"step": 1}, False), ({"step": 2}, False), ({"step": 2}, True)]
    results = [
        cached_result(tmp_path / "r.json", one, lambda: {"n": next(counter)}, again=again) for one, again in asked
    ]
    assert [result["n"] for result in results] == [0, 0, 1, 2]


def removal(folder, name, **changes):
    figures = dict.fromkeys(("false_removal", "perceptual", "psnr", "ssim", "miou", "masked_area", "floor"), 0.25)
    protocol = {"split": "val", "photos": 4, "trials": 8, "distance": "perceptual", "judge": {"map": 0.7}}
    result = figures | protocol | {"success": 0.5, "classes": {"person": {"success": 0.125}}}
    (folder / name).write_text(json.dumps(result | changes))
    return folder / name


def test_removal_results_share_a_table_only_if_measured_alike(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ours, human = removal(tmp_path, "ours.json"), removal(tmp_path, "human.json", success=0.75)
    lines = command(eval_tf.main, "--table", ours, human)[1].replace(" ", "").splitlines()
    assert lines[4].startswith("|ours|50.0|12.5|25.0|") and lines[5].startswith("|human|75.0|")
    assert [row["success"] for row in rows_of(tmp_path / "runs/tables/removal.csv")] == ["0.5", "0.75"]
    assert "judge differs" in command(eval_tf.main, "--table", ours, removal(tmp_path, "x.json", judge={"map": 1}))[2]


def test_the_seeds_of_a_row_give_a_mean_and_a_standard_deviation(command, tmp_path):
    (tmp_path / "ours").mkdir()
    seeds = [removal(tmp_path / "ours", f"seed-{seed}.json", success=0.1 * seed) for seed in (1, 2, 6)]
    printed = command(eval_tf.main, "--table", *seeds, removal(tmp_path, "human.json"), "--out", tmp_path / "t")[1]
    lines = printed.replace(" ", "").splitlines()
    assert lines[4].startswith("|ours|30.0±26.5|12.5±0.0|") and lines[5].startswith("|human|50.0|12.5|")
    assert [row["row"] for row in rows_of(tmp_path / "t/removal.csv")] == ["ours"] * 3 + ["human"]


def test_runs_that_differ_in_more_than_their_seeds_are_not_averaged(command, tiny, tmp_path):
    runs = [Run(tmp_path / f"seed-{seed}") for seed in range(3)]
    for run, changes in zip(runs, ({}, {"seed": 1, "workers": 7}, {"seed": 2, "loss.cycle": 3}), strict=True):
        with run.claimed(tiny["translate"].changed(changes), {}):
            pass
    assert "loss.cycle differs" in command(eval_tf.main, "--table", *(run.folder for run in runs))[2]
    assert "no best checkpoint" in command(eval_tf.main, "--table", *(run.folder for run in runs[:2]))[2]


@pytest.mark.parametrize("preset", ["fast", "paper"])
@pytest.mark.parametrize("sweep", sweep_tf.SWEEPS)
def test_the_rows_of_a_sweep_are_valid_and_all_differ(sweep, preset):
    shared = ["--preset", preset, *["--prior-data", "voc"] * (sweep == "priors")]
    configs = {make_config(train_tf.parse_flags(shared + row)) for row in sweep_tf.SWEEPS[sweep].values()}
    assert len(configs) == len(sweep_tf.SWEEPS[sweep])


def test_a_sweep_skips_what_is_finished_and_what_the_data_does_not_allow(command, demo, tmp_path, monkeypatch):
    for record in demo.records:
        (folder := tmp_path / "data" / record.split / min(record.labels)).mkdir(parents=True, exist_ok=True)
        shutil.copy(record.path, folder)
    calls = []

    def call(script, arguments):
        """Training leaves a checkpoint, a report and any export."""
        if script == train_tf.__file__:
            config, _, run = plan(flags := train_tf.parse_flags(arguments))
            with run.claimed(config, {}):
                run.report_file.touch()
                run.metrics_file.write_text(json.dumps({"step": flags.steps, "score": 0}) + "\n")
                run.checkpoint("latest").parent.mkdir(exist_ok=True)
                save_file({}, run.checkpoint("latest"), {"step": str(flags.steps)})
                if flags.export:
                    run.saved_model.mkdir(parents=True, exist_ok=True)
                    run.saved_model.touch()
        calls.append(config.supervision if script == train_tf.__file__ else len(eval_tf.parse_flags(arguments).table))
        return 0

    monkeypatch.setattr(sweep_tf, "_call", call)
    line = ["supervision", "--data", tmp_path / "data", "--out", tmp_path / "sweep", "--steps"]
    assert "box: left out" in command(sweep_tf.main, *line, 2)[1]
    assert "none: finished" in command(sweep_tf.main, *line, 2)[1]
    command(sweep_tf.main, *line, 3, "--rows", "none")
    assert calls == ["coseg", "none", 2, 2, "none", 1]
    assert "needs boxes" in command(sweep_tf.main, *line, 3, "--rows", "box")[2]

    calls.clear()
    os.utime(Run(tmp_path / "sweep/none").saved_model, (0, 0))
    for export in (["--no-export"], [], []):
        command(sweep_tf.main, *line, 4, "--rows", "none", *export)
    assert calls == ["none", 1, "none", 1, 1]

    calls.clear()
    seeded = [*line[:-2], tmp_path / "seeded", "--steps", 2, "--no-export", "--seeds", 0]
    command(sweep_tf.main, *seeded)
    assert "none/seed-0: finished" in command(sweep_tf.main, *seeded, 7)[1]
    assert calls == ["coseg", "none", 2, "coseg", "none", 4]
    assert Run(tmp_path / "seeded/none/seed-7").description()["config"]["seed"] == 7
    assert "chooses --seed itself" in command(sweep_tf.main, *seeded, "--seed", 1)[2]
