"""What must hold for each task in `train_tf.TASKS`. A new one needs only its tiny config in `conftest.py`."""

import shutil
from graphlib import TopologicalSorter

import keras
import numpy as np
import pytest
import tensorflow as tf
from safetensors.numpy import load_file
from tensorflow.python.eager import context

from data_prep.dataflow import batches
from editcore.run import Run
from editcore.training import loop
from editcore.training.devices import Devices
from editcore.training.loop import Trainer
from editcore.training.step import TrainStep
from editcore.training.task import Evaluation
from train_tf import TASKS

pytestmark = pytest.mark.parametrize("name", TASKS)


def test_n_steps_equal_k_steps_a_restart_and_the_rest(name, tiny, make_task, tmp_path, monkeypatch):
    def train(run, workers):
        """The straight run's folder is copied at its first evaluation, as if it had stopped there."""

        def evaluate():
            if not resumed_run.folder.exists():
                shutil.copytree(run.folder, resumed_run.folder)
                early.update(load_file(run.checkpoint("latest")))
            return Evaluation({}, 0.0, np.zeros((4, 4, 3), np.uint8))

        trainer = Trainer(make_task(name), tiny[name].changed({"workers": workers, "evaluate_every": 2}), run)
        trainer.task.evaluate, trainer.task.export = evaluate, lambda run: None
        trainer.train(5)
        return load_file(run.checkpoint("latest"))

    monkeypatch.setattr(loop, "write_report", lambda *_: None)
    early, resumed_run = {}, Run(tmp_path / "resumed")
    straight, resumed = train(Run(tmp_path / "straight"), 1), train(resumed_run, 3)
    assert early["step"] == 2
    assert straight.keys() == resumed.keys()
    for key in straight:
        np.testing.assert_array_equal(resumed[key], straight[key], err_msg=key)
    assert all(not np.array_equal(early[key], straight[key]) for key in straight if key.endswith("kernel"))


def test_two_replicas_average_gradients_draw_apart_and_share_statistics(name, tiny, make_task, two_replicas):
    prepared = make_task(name)  # before seeding, as preparing draws random numbers too

    def build(strategy):
        keras.utils.set_random_seed(0)
        devices = Devices(strategy, "float32", xla=False)
        with devices.building():
            task = prepared()
            train_step = TrainStep(task, tiny[name], devices)
        rng = np.random.default_rng(0)
        for update in task.updates.values():  # layers that start at zero would hide the gradients before them
            update.network.set_weights([w + rng.normal(0, 0.02, w.shape) for w in update.network.get_weights()])
        return task, train_step

    (task, train_step), (_, alone) = build(two_replicas), build(tf.distribute.get_strategy())
    due, batch = train_step.due(), next(batches(task.sampler, seed=0, batch_size=4))
    first, second = ({key: tf.constant(value[half]) for key, value in batch.items()} for half in (np.s_[:2], np.s_[2:]))
    (losses0, gradients0), (losses1, gradients1), (_, same_draws) = (
        alone.gradients(half, tf.constant(0), replica, due) for half, replica in ((first, 0), (second, 1), (second, 0))
    )
    train_step.step(batch)

    def flat(tensors):
        return np.concatenate([np.ravel(tensor) for tensor in tensors])

    def distance(got, expected):
        return np.linalg.norm(got - expected) / np.linalg.norm(expected)

    for rank, key in enumerate(due):
        momenta = [slot for slot in train_step.optimizers[key].variables if slot.name.endswith("momentum")]
        applied = flat(slot.numpy() for slot in momenta) / (1 - task.updates[key].optimizer.beta1)
        error = distance(applied, (flat(gradients0[key]) + flat(gradients1[key])) / 2)
        assert error < 1e-3
        if rank == 0 and name != "upscale":  # whose step draws nothing
            assert distance(applied, (flat(gradients0[key]) + flat(same_draws[key])) / 2) > max(10 * error, 1e-3)
    for key, observed in losses0.observed.items():
        np.testing.assert_allclose(task.memories[key].value.numpy(), (observed + losses1.observed[key]) / 2, atol=1e-4)
    for key, variable in train_step.state().items():
        left, right = two_replicas.experimental_local_results(
            variable.value if isinstance(variable, keras.Variable) else variable
        )
        np.testing.assert_array_equal(left.numpy(), right.numpy(), err_msg=key)


def test_no_variable_is_read_and_updated_in_either_order(name, tiny, make_task):
    """In the step as TensorFlow really runs it. Such a race would spoil only one resumed run in many."""
    devices = Devices.find("float32")
    with devices.building():
        train_step = TrainStep(task := make_task(name)(), tiny[name], devices)
    batch, updating = next(batches(task.sampler, seed=0, batch_size=4)), ("ResourceApply", "ResourceScatter", "Assign")
    context.enable_run_metadata()
    try:
        train_step.step(batch)
        graphs = [one.post_optimization_graph for one in context.export_run_metadata().function_graphs]
    finally:
        context.disable_run_metadata()
    # A sampler's threads may be running graphs of their own.
    nodes = max(graphs, key=lambda graph: sum(node.op.startswith(updating) for node in graph.node)).node
    inputs = {node.name: [source.lstrip("^").partition(":")[0] for source in node.input] for node in nodes}
    before = {}
    for node in TopologicalSorter(inputs).static_order():
        before[node] = set(inputs[node]).union(*(before[source] for source in inputs[node]))
    reads, writes = (
        [(inputs[node.name][0], node.name) for node in nodes if node.op.startswith(kinds)]
        for kinds in ("ReadVariableOp", updating)
    )
    pairs = [(read, write) for variable, read in reads for written, write in writes if variable == written]
    assert pairs
    assert [(read, write) for read, write in pairs if read not in before[write] and write not in before[read]] == []


def test_float16_gives_nearly_the_gradients_of_float32(name, tiny, make_task):
    prepared, norms = make_task(name), []
    for precision in ("float32", "float16"):
        keras.utils.set_random_seed(0)
        devices = Devices(tf.distribute.get_strategy(), precision, xla=False)
        with devices.building():
            train_step = TrainStep(task := prepared(), tiny[name], devices)
        for key, scale in train_step.scales.items():  # about where it would settle
            scale.value.assign(min(1000 / norms[0].get(key, 1), 2**14))
        batch = {key: tf.constant(value) for key, value in next(batches(task.sampler, seed=0, batch_size=2)).items()}
        gradients = train_step.gradients(batch, tf.constant(0), 0, train_step.due())[1]
        norms.append({key: float(tf.linalg.global_norm(group)) for key, group in gradients.items()})
    assert norms[0] != norms[1] == pytest.approx(norms[0], rel=0.1)
