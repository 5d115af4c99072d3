"""One training step of any task, and all the state that it carries to the next."""

from functools import partial

import keras
import tensorflow as tf
from tensorflow import Tensor

from editbase.errors import UserError
from editcore.checkpoint import Variables, named_variables
from editcore.config import RunConfig
from editcore.nn.kernels import Kernels, kernels, use_kernels
from editcore.nn.randomness import StatelessRng
from editcore.training.devices import Devices
from editcore.training.optimizer import FusedAdam, LossScale, learning_rate
from editcore.training.task import Batch, Due, Losses, Task, Update

LOSS_SCALE = "loss_scale"
"""How the names of the state start that only float16 has."""


class TrainStep:
    """Applies the updates that are due, all from one forward pass. Make it in `devices.building()`, like the task."""

    def __init__(self, task: Task, config: RunConfig, devices: Devices) -> None:
        self._task, self._seed, self._strategy = task, config.seed, devices.strategy
        self._kernels: Kernels = "plain" if devices.xla else kernels()
        self._replicas, self._workers = devices.strategy.num_replicas_in_sync, devices.worker.world_size
        if config.batch_size % self._replicas:
            raise UserError(f"batch_size={config.batch_size} cannot be shared equally by {self._replicas} devices.")
        self.count = tf.Variable(0, dtype=tf.int64, trainable=False)
        self.optimizers = {name: self._optimizer(update, config) for name, update in task.updates.items()}
        self.scales = {name: LossScale() for name in task.updates if devices.precision == "float16"}
        for update in task.updates.values():
            if update.ema is not None:
                update.ema.set_weights(update.network.get_weights())
        # XLA around the optimizer fails on several replicas, so only the losses and gradients are compiled.
        self._gradients = tf.function(self.gradients, jit_compile=True) if devices.xla else self.gradients
        self._traced_step = tf.function(self._step, autograph=False)

    def step(self, batch: Batch) -> dict[str, Tensor]:
        """Take one step on this process's share of a batch, and give all replicas' mean of each term."""
        return self._traced_step(batch, self.due())

    def due(self) -> Due:
        """The updates of the coming step."""
        step = int(self.count.numpy())
        return tuple(name for name, update in self._task.updates.items() if update.due(step))

    def weights(self) -> Variables:
        """What editing needs: the EMA weights of each network that has them."""
        return named_variables({f"{name}_average": update.ema for name, update in self._task.updates.items()})

    def state(self) -> Variables:
        """What exact resuming needs. The place in the data follows from the step."""
        state = {"step": self.count} | self.weights()
        for name, update in self._task.updates.items():
            state |= named_variables(update.network, name)
            state |= {f"{name}_optimizer.{n}": slot for n, slot in enumerate(self.optimizers[name].variables)}
        scales = {f"{LOSS_SCALE}.{name}": scale for name, scale in self.scales.items()}
        for name, memory in (self._task.memories | scales).items():
            state |= {f"{name}.{key}": part for key, part in vars(memory).items() if isinstance(part, tf.Variable)}
        return state

    def gradients(
        self, batch: Batch, step: Tensor, replica: Tensor, due: Due
    ) -> tuple[Losses, dict[str, list[Tensor]]]:
        """One replica's losses, and the gradients of each update that is due."""
        with use_kernels(self._kernels), tf.GradientTape(persistent=True) as tape:
            losses = self._task.losses(batch, step, StatelessRng(self._seed, step, replica), due)
        gradients = {}
        for name in due:
            total, variables = losses.totals[name], self._task.updates[name].network.trainable_variables
            if name in self.scales:
                scale = tf.identity(self.scales[name].value)
                gradients[name] = [scaled / scale for scaled in tape.gradient(total, variables, scale)]
            else:
                gradients[name] = tape.gradient(total, variables)
        return losses, gradients

    def _step(self, batch: Batch, due: Due) -> dict[str, Tensor]:
        here = self._replicas // self._workers
        parts = {key: tf.split(value, here) for key, value in batch.items()}
        shares = self._strategy.experimental_distribute_values_from_function(
            lambda context: {key: part[context.replica_id_in_sync_group % here] for key, part in parts.items()}
        )
        terms, row, observed, gradients = self._strategy.run(lambda share: self._replica_step(share, due), (shares,))
        means = dict(zip(terms, tf.unstack(mean := self._strategy.reduce("MEAN", row, None)), strict=True))
        for name, values in observed.items():
            self._task.memories[name].observe(values, self._strategy)
        for name in due:
            apply = partial(self._apply, name, gradients[name])
            if scale := self.scales.get(name):
                means[f"{name}_gradient"] = scale.guard(means[f"{name}_gradient"], apply)
                means[f"{name}_{LOSS_SCALE}"] = tf.identity(scale.value)
            else:
                apply()
            self._update_ema(self._task.updates[name])
        with tf.control_dependencies([mean]):
            self.count.assign_add(1)
        return means

    def _replica_step(self, batch: Batch, due: Due) -> tuple[Batch, Tensor, Batch, dict[str, list[Tensor]]]:
        """The terms; the same in a row, for one exchange between replicas; what was observed; and the gradients."""
        replica = tf.distribute.get_replica_context().replica_id_in_sync_group
        losses, gradients = self._gradients(batch, tf.identity(self.count), replica, due)
        terms = losses.terms | {f"{name}_gradient": tf.linalg.global_norm(gradients[name]) for name in due}
        # Grappler can lose the order of a variable's reads and its update, so all updates wait.
        with tf.control_dependencies([row := tf.stack(list(terms.values()))]):
            observed, gradients = tf.nest.map_structure(tf.identity, (losses.observed, gradients))
        return terms, row, observed, gradients

    def _apply(self, name: str, gradients: list[Tensor]) -> None:
        def on_replica(own: list[Tensor]) -> None:
            shares = own if self._replicas == 1 else [one / self._replicas for one in own]  # Keras sums them
            self.optimizers[name].apply(shares, self._task.updates[name].network.trainable_variables)

        self._strategy.run(on_replica, (gradients,))

    def _update_ema(self, update: Update) -> None:
        if update.ema is None:
            return
        step = tf.cast(self.count, tf.float32)
        share = 1 - tf.minimum(update.ema_decay, (1 + step) / (10 + step))  # forget the random start quickly
        for ema, weight in zip(update.ema.weights, update.network.weights, strict=True):
            if update.ema_decay:
                ema.value.assign_sub(share * (ema.value - weight.value))
            else:
                ema.value.assign(weight.value)

    def _optimizer(self, update: Update, config: RunConfig) -> keras.Optimizer:
        """Its rate follows the run's step, however seldom the update is due."""
        adam = update.optimizer
        rate = partial(learning_rate, adam, config.schedule_steps, self.count)
        optimizer = FusedAdam(rate, adam.beta1, adam.beta2, 1e-8, weight_decay=adam.weight_decay or None)
        optimizer.build(update.network.trainable_variables)
        return optimizer
