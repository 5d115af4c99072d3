"""A run knows its data, a cache knows its code, and a download is the file that it should be."""

import errno
import json
import shutil

import huggingface_hub
import numpy as np
import pytest

import train_tf
from data_prep.merge import merge_datasets, without_val_of
from data_prep.records import Dataset, Record
from editbase import cache
from editbase.errors import UserError
from editcore.metrics.kid import compare, format_kid
from editcore.nn.pretrained import pretrained_weights
from editcore.training.command import plan

DINO = "facebook/dinov2-small"


def planned(data):
    return plan(train_tf.parse_flags(["--task", "judge", "--data", data, "--run", "run"]))


@pytest.fixture
def started(demo, tmp_path, monkeypatch):
    """A run with a checkpoint, on a copy of the demo set."""
    monkeypatch.chdir(tmp_path)
    config, dataset, run = planned(str(shutil.copytree(demo.root, "data")))
    with run.claimed(config, {}, dataset):
        run.checkpoint("latest").parent.mkdir()
        run.checkpoint("latest").touch()
    return run


def test_a_run_says_what_changed_in_its_data(started, tmp_path):
    shutil.copy("data/val/demo-val-000.png", "data/train/demo-train-001.png")
    document = json.loads((file := tmp_path / "data/annotations/instances_train.json").read_text())
    document["annotations"][2]["category_id"] = document["annotations"][3]["category_id"]
    file.write_text(json.dumps(document))
    with pytest.raises(UserError, match=r"1 replaced \(demo-train-001.png\), 1 relabelled .* choose another --run"):
        planned("data")


@pytest.mark.parametrize("remembers", [True, False])
def test_moved_data_is_the_same_data(started, tmp_path, remembers):
    if not remembers:
        started.data_file.unlink()
    config, dataset, run = planned(str(shutil.move("data", "elsewhere/data")))
    with run.claimed(config, {}, dataset):
        assert run.description()["config"]["data"] == str(tmp_path / "elsewhere/data") and run.data_file.exists()


def test_merged_classes_share_a_spelling_and_stay_unannotated_where_they_lack(tmp_path):
    def dataset(split, *names):
        return Dataset.of(tmp_path, "", [Record(tmp_path / f"{name}.jpg", split, frozenset([name])) for name in names])

    merged = merge_datasets([dataset("train", "couch", "cup"), dataset("train", "sofa", "cow")])
    assert merged.classes == ("couch", "cup", "cow")
    assert [(*r.labels, *r.unannotated) for r in merged.records[1:3]] == [("cup", "cow"), ("couch", "cup")]
    assert [r.path.stem for r in without_val_of(merged, dataset("val", "cup")).records] == ["couch", "sofa", "cow"]


def test_only_some_tasks_take_several_datasets(demo):
    flags = ["--data", str(demo.root), str(demo.root), "--run", "nowhere"]
    merged = plan(train_tf.parse_flags(["--task", "remove", "--supervision", "full", *flags]))[1]
    assert len(merged.records) == 2 * len(demo.records)
    with pytest.raises(UserError, match="takes one --data"):
        plan(train_tf.parse_flags(["--task", "grabcut", *flags]))


def test_a_cache_key_follows_the_code_that_a_module_imports(tmp_path, monkeypatch):
    def key(**sources):
        for name, source in sources.items():
            (tmp_path / "objrm" / f"{name}.py").write_text(source)
        cache._source_digest.cache_clear()
        return cache.method_key("objrm.a", "setting")

    (tmp_path / "objrm").mkdir()
    monkeypatch.setattr(cache, "_ROOT", tmp_path)
    first = key(a="def f():\n    from objrm import b", b="from objrm.c import X", c="X = 1", d="")
    assert first == key(d="Y = 2") != key(c="X = 2")


def test_a_full_cache_is_named(monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("pathlib.Path.write_bytes", full)
    with pytest.raises(UserError, match=r"No space left.*SCENEEDIT_CACHE"):
        cache.cached_image("masks", b"", [], lambda: np.zeros((2, 2), np.uint8))


def test_other_weights_under_the_same_name_are_refused(tmp_path, monkeypatch):
    (tmp_path / DINO).mkdir(parents=True)
    (tmp_path / DINO / "model.safetensors").write_bytes(b"another version")
    monkeypatch.setenv("SCENEEDIT_PRETRAINED", str(tmp_path))
    with pytest.raises(UserError, match="damaged, or is another version"):
        pretrained_weights(DINO)


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        (RuntimeError("peer closed"), "check the connection"),
        (OSError(errno.ENOSPC, "No space left on device"), "HF_HOME"),
    ],
)
def test_a_failed_download_says_what_to_do(monkeypatch, error, cause):
    def fail(*_):
        raise error

    monkeypatch.delenv("SCENEEDIT_PRETRAINED", raising=False)
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *_: None)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", fail)
    with pytest.raises(UserError, match=cause):
        pretrained_weights(DINO)


def test_kid_of_tiny_sets_has_no_spread():
    real, fake = np.random.default_rng(0).normal(size=(2, 8, 5))
    assert ["±" in format_kid(vars(compare(real, fake[:count]))) for count in (2, 3, 4)] == [False, False, True]
