from dataclasses import replace

import keras
import numpy as np
import pytest
import tensorflow as tf
from safetensors.numpy import load_file

import objrm
import train_tf
from data_prep.dataflow import batches
from data_prep.geometry import resize_area
from data_prep.images import read_photo
from data_prep.records import Instance
from editbase.errors import UserError
from editcore.checkpoint import read_metadata
from editcore.nn.randomness import StatelessRng
from editcore.run import Run
from editcore.training.devices import Devices
from editcore.training.loop import Trainer
from editcore.training.step import TrainStep
from objrm.config import PRESETS, RemoveConfig
from objrm.training.step import TwoStages
from objrm.training.task import prepare


def train(config, dataset, folder, steps):
    trainer = Trainer(prepare(config, dataset), config, run := Run(folder))
    trainer.task.export = lambda run: None
    trainer.train(steps)
    return run


def test_a_run_learns_where_objects_are_from_labels(remover, demo):
    for name, other in (demo.classes, demo.classes[::-1]):
        for record in demo.select("val", name):
            photo = read_photo(record.path).pixels
            scene, truth = remover.look(photo), record.mask(name, *photo.shape[:2]) > 0
            result = scene.remove([name])
            assert (result.mask[truth] > 0).mean() > 0.7 and (result.mask > 0).mean() < 0.45
            assert np.array_equal(scene.remove([other]).image, photo)


@pytest.mark.parametrize("supervision", ["grabcut", "full"])
def test_a_run_learns_where_objects_are_from_boxes_or_masks(demo, tmp_path, capsys, supervision):
    changes = {"supervision": supervision, "size": 112, "search.size": 112, "width": 16, "schedule_steps": 150}
    config = (
        RemoveConfig().changed(RemoveConfig().implied(changes) | changes | {"precision": "float32"}).completed(demo)
    )
    task = prepare(config, demo)()
    record, sample = config.split(demo)[0][0], task.sampler._photos[0]
    truth = resize_area(255 * record.mask(*record.labels, 128, 128), 8, 8) / 255
    assert np.abs(sample["masks"] @ sample["labels"] - truth).sum() < 0.4 * truth.sum()
    if supervision == "grabcut":
        run = train(config, demo, tmp_path, 150)
        assert run.metrics()[-1]["held_out/f1"] == 1 and "expect at least" in capsys.readouterr().out
        assert "expect at least" in run.report_file.read_text()


def test_training_reads_no_box_and_no_mask_unless_the_size_filter_is_on(tiny, demo, tmp_path):
    whole_photo = [replace(r, instances=tuple(Instance(n, (0, 0, 128, 128)) for n in r.labels)) for r in demo.records]
    config, spoiled = tiny["remove"], replace(demo, records=tuple(whole_photo))
    runs = [train(config, dataset, tmp_path / name, 2) for name, dataset in (("true", demo), ("spoiled", spoiled))]
    np.testing.assert_equal(*(load_file(run.checkpoint("latest")) for run in runs))
    assert read_metadata(runs[0].checkpoint("best")) == read_metadata(runs[1].checkpoint("best"))
    filtered = config.changed({"size_filter": 0.9})
    assert (len(filtered.photos(demo)), len(filtered.photos(spoiled))) == (16, 0)


def test_the_paper_preset_pretrains_then_alternates_with_five_critic_steps_to_each_generator_step(demo, tmp_path):
    small = {"width": 8, "prior_width": 2, "inpainter.width": 2, "inpainter.critic_width": 2, "inpainter.turn": 5}
    small["pretraining"] = 5
    sizes = {"size": 32, "search.size": 32, "inpainter.size": 32, "batch_size": 2, "size_filter": 1, "log_every": 1}
    prior = {"data": str(demo.root), "prior": "pascal", "prior_data": str(demo.root), "precision": "float32"}
    run = train(config := PRESETS["paper"].changed(small | sizes | prior).completed(demo), demo, tmp_path, 15)
    learned = [{key.removesuffix("_gradient") for key in row if key.endswith("_gradient")} for row in run.metrics()]
    first, critics = {"classifier", "realism_critic"}, {"classifier", "shape_critic"}
    assert learned[:15] == [
        *[first] * 4,
        first | {"inpainter"},
        *[critics] * 4,
        critics | {"masker"},
        *[{"realism_critic"}] * 4,
        {"realism_critic", "inpainter"},
    ]

    remover = objrm.Remover.load(run.folder)
    stored = load_file(run.checkpoint("latest"))["inpainter.body.paint.kernel"]
    np.testing.assert_allclose(remover.two_stages.inpainter.network.body.paint.kernel.numpy(), stored, atol=1e-7)
    continued = prepare(config.changed({"start_from": str(run.folder)}), demo)()
    np.testing.assert_array_equal(continued.updates["inpainter"].network.body.paint.kernel.numpy(), stored)


def test_a_run_that_stops_before_the_inpainters_turn_exports_nothing(tiny, demo, tmp_path, capsys):
    with pytest.raises(UserError, match="inpainter and realism_critic had no turn to learn by step 1"):
        train(tiny["remove"], demo, tmp_path, 1)
    assert not list(tmp_path.rglob("saved_model.pb"))
    assert objrm.Remover.load(tmp_path).two_stages.inpainter.size == 256
    assert "the shipped one fills" in capsys.readouterr().err


def test_a_short_paper_schedule_gives_the_inpainter_its_turn():
    config = PRESETS["paper"].changed(PRESETS["paper"].implied({"schedule_steps": "60"}) | {"schedule_steps": 60})
    assert config.has_painted(60)
    assert not PRESETS["paper"].has_painted(60)


def test_the_single_stage_generator_changes_the_whole_photo(tiny, demo, tmp_path):
    remover = objrm.Remover.load(train(tiny["remove"].changed({"stages": 1}), demo, tmp_path, 2).folder)
    photo = read_photo(demo.records[0].path).pixels[:100]
    result = remover.remove(photo, "longneck")
    assert result.mask.all() and (result.image != photo).any(axis=-1).mean() > 0.9
    with pytest.raises(UserError, match="single-stage"):
        remover.remove(photo, mask=result.mask, allow_whole=True)


def test_the_buffer_takes_small_generated_masks_and_gives_them_back_as_holes(tiny, make_task):
    config, batch = tiny["remove"], next(batches(make_task("remove")().sampler, seed=0, batch_size=4))
    painting, masks = TwoStages(config)._inpainter_turn, np.zeros((4, 32, 32, 1), np.float32)
    masks[:3, :8, :8] = masks[3] = 1
    observed = painting.losses(batch, tf.constant(masks), StatelessRng(0), ("inpainter",)).observed["mask_buffer"]
    assert observed.numpy().sum(axis=(1, 2, 3)).tolist() == [64, 64, 64, 0]

    def share_from_buffer():
        holes = np.concatenate([painting._holes_to_reconstruct(batch, StatelessRng(0, step)) for step in range(50)])
        return np.mean((holes == masks[0]).all(axis=(1, 2, 3)))

    assert share_from_buffer() == 0
    painting.memories["mask_buffer"].value.assign(observed)
    assert share_from_buffer() == pytest.approx(0.5 * 0.75, abs=0.1)


def test_both_turns_compile_with_xla_in_bfloat16_and_agree_with_float32(tiny, make_task):
    def first_terms(precision, xla):
        keras.utils.set_random_seed(0)
        devices = Devices(tf.distribute.get_strategy(), precision, xla)
        with devices.building():
            train_step = TrainStep(task := make_task("remove")(), tiny["remove"], devices)
        batch = next(batches(task.sampler, seed=0, batch_size=4))
        terms = train_step.step(batch) | train_step.step(batch)
        return [float(terms[name]) for name in ("size", "class_maps", "real_fake", "variation")]

    assert first_terms("bfloat16", xla=True) == pytest.approx(first_terms("float32", xla=False), rel=0.25)


def test_a_run_can_start_from_another(quick_removal, removal_run, demo):
    task = prepare(quick_removal.changed({"start_from": str(removal_run.folder)}), demo)()
    stored = load_file(removal_run.checkpoint("latest"))
    for name in ("masker", "classifier"):
        np.testing.assert_array_equal(task.updates[name].network.score.kernel.numpy(), stored[f"{name}.score.kernel"])


def test_an_in_painter_that_is_trained_first_is_then_left_alone():
    config = RemoveConfig().changed({"schedule_steps": 6, "inpainter.training": "first"})
    assert [config.paints(step) for step in range(7)] == [True] * 3 + [False] * 4


@pytest.fixture
def workspace(demo, tmp_path, monkeypatch):
    for record in demo.select("train", "longneck"):
        (folder := tmp_path / "one-class" / "longneck").mkdir(parents=True, exist_ok=True)
        (folder / record.path.name).symlink_to(record.path)
    (tmp_path / "demo").symlink_to(demo.root)
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ([], "prior = 'boxes'"),
        (["--prior-data", "demo", "--prior-count", 10], "Would train in runs/remove-longneck-puffball-pascal10."),
        (["--classes", "Longneck", "--preset", "paper"], "classes = ('longneck',)"),
        (["--classes", "cow"], "Known: longneck, puffball"),
        (["--prior", "pascal"], "needs --prior-data"),
        (["--prior-count", 3], "goes with --prior pascal"),
        (["--prior-data", "one-class"], "has no masks of longneck, puffball"),
        (["--data", "one-class"], "add photos without it"),
        (["--supervision", "grabcut"], "Would train in runs/remove-longneck-puffball-grabcut."),
        (["--supervision", "grabcut", "--preset", "paper"], "Bad setting"),
        (["--set", "backbone=vgg"], "needs loss.class_maps=0"),
    ],
)
def test_flags_become_settings_or_one_line_errors(workspace, command, arguments, expected):
    status, out, err = command(train_tf.main, "--task", "remove", "--data", "demo", "--dry-run", *arguments)
    assert expected in (err if status else out)
