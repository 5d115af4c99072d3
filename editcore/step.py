"""One training step of any task, and all the state that it carries to the next."""

from functools import partial

import keras
import tensorflow as tf
from tensorflow import Tensor

from data_prep.errors import UserError
from editcore.config import Adam, RunConfig
from editcore.devices import Devices
from editcore.randomness import Randomness
from editcore.task import Batch, Due, Losses, Task, Update
from editcore.weights import Variables, named_variables


def learning_rate(adam: Adam, length: int, step: Tensor) -> Tensor:
    step = tf.cast(step, tf.float32)
    rise = tf.minimum((step + 1) / (adam.warmup + 1), 1.0)
    fall = tf.clip_by_value((step / length - adam.hold) / (1 - adam.hold), 0.0, 1.0)
    return adam.rate * rise * (1 - (1 - adam.floor) * fall)


class Stepper:
    """Applies the updates that are due, all from one forward pass. Make it in `devices.building()`, like the task."""

    def __init__(self, task: Task, config: RunConfig, devices: Devices) -> None:
        self._task, self._seed, self._strategy = task, config.seed, devices.strategy
        self._replicas = devices.strategy.num_replicas_in_sync
        if config.batch_size % self._replicas:
            raise UserError(f"batch_size={config.batch_size} cannot be shared equally by {self._replicas} devices.")
        self.count = tf.Variable(0, dtype=tf.int64, trainable=False)
        self.optimizers = {name: self._optimizer(update, config) for name, update in task.updates.items()}
        for update in task.updates.values():
            if update.average is not None:
                update.average.set_weights(update.network.get_weights())
        # XLA around the optimizer fails on several replicas, so only the losses and gradients are compiled.
        self._gradients = tf.function(self.gradients, jit_compile=True) if devices.xla else self.gradients
        self._traced_step = tf.function(self._step, autograph=False)

    def step(self, batch: Batch) -> dict[str, Tensor]:
        """Take one step on a global batch, and give the replicas' mean of each term."""
        return self._traced_step(batch, self.due())

    def due(self) -> Due:
        """The updates of the coming step."""
        step = int(self.count.numpy())
        return tuple(name for name, update in self._task.updates.items() if update.due(step))

    def weights(self) -> Variables:
        """What editing needs: of each network that has an average, that average."""
        return named_variables({f"{name}_average": update.average for name, update in self._task.updates.items()})

    def state(self) -> Variables:
        """What exact resuming needs. The place in the data follows from the step."""
        state = {"step": self.count} | self.weights()
        for name, update in self._task.updates.items():
            state |= named_variables(update.network, name)
            state |= {f"{name}_optimizer.{n}": slot for n, slot in enumerate(self.optimizers[name].variables)}
        for name, memory in self._task.memories.items():
            state |= {f"{name}.{key}": part for key, part in vars(memory).items() if isinstance(part, tf.Variable)}
        return state

    def gradients(
        self, batch: Batch, step: Tensor, replica: Tensor, due: Due
    ) -> tuple[Losses, dict[str, list[Tensor]]]:
        """One replica's losses, and the gradients of each update that is due."""
        with tf.GradientTape(persistent=True) as tape:
            losses = self._task.losses(batch, step, Randomness(self._seed, step, replica), due)
        networks = {name: self._task.updates[name].network for name in due}
        return losses, {name: tape.gradient(losses.totals[name], networks[name].trainable_variables) for name in due}

    def _step(self, batch: Batch, due: Due) -> dict[str, Tensor]:
        parts = {key: tf.split(value, self._replicas) for key, value in batch.items()}
        shares = self._strategy.experimental_distribute_values_from_function(
            lambda context: {key: part[context.replica_id_in_sync_group] for key, part in parts.items()}
        )
        terms, observed = self._strategy.run(lambda share: self._replica_step(share, due), (shares,))
        for name, values in observed.items():
            self._task.memories[name].observe(values, self._strategy)
        for name in due:
            self._follow(self._task.updates[name])
        self.count.assign_add(1)
        return {name: self._strategy.reduce("MEAN", values, None) for name, values in terms.items()}

    def _replica_step(self, batch: Batch, due: Due) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
        replica = tf.distribute.get_replica_context().replica_id_in_sync_group
        losses, gradients = self._gradients(batch, tf.identity(self.count), replica, due)
        terms = dict(losses.terms)
        for name in due:
            terms[f"{name}_gradient"] = tf.linalg.global_norm(gradients[name])
            shares = [gradient / self._replicas for gradient in gradients[name]]  # Keras sums them over replicas
            self.optimizers[name].apply(shares, self._task.updates[name].network.trainable_variables)
        return terms, losses.observed

    def _follow(self, update: Update) -> None:
        if update.average is None:
            return
        step = tf.cast(self.count, tf.float32)
        decay = tf.minimum(update.decay, (1 + step) / (10 + step))  # forget the random start quickly
        for average, weight in zip(update.average.weights, update.network.weights, strict=True):
            average.value.assign_sub((1 - decay) * (average.value - weight.value))

    def _optimizer(self, update: Update, config: RunConfig) -> keras.Optimizer:
        """Its rate follows the run's step, however seldom the update is due."""
        adam = update.optimizer
        rate = partial(learning_rate, adam, config.schedule_steps, self.count)
        optimizer = keras.optimizers.Adam(rate, adam.beta1, adam.beta2, 1e-8, weight_decay=adam.weight_decay or None)
        optimizer.build(update.network.trainable_variables)
        return optimizer
