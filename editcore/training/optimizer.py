"""How gradients become changes of the weights: Adam, its schedule, and float16's loss scale."""

from collections.abc import Callable

import keras
import tensorflow as tf
from tensorflow import Tensor

from editcore.config import Adam


def learning_rate(adam: Adam, length: int, step: Tensor) -> Tensor:
    step = tf.cast(step, tf.float32)
    rise = tf.minimum((step + 1) / (adam.warmup + 1), 1.0)
    fall = tf.clip_by_value((step / length - adam.hold) / (1 - adam.hold), 0.0, 1.0)
    return adam.rate * rise * (1 - (1 - adam.floor) * fall)


class FusedAdam(keras.optimizers.Adam):
    """Keras's arithmetic in one operation a variable, where Keras traces twenty and passes over memory ten times."""

    def update_step(self, gradient: Tensor, variable: tf.Variable, learning_rate: Tensor) -> None:
        place, count = self._get_variable_index(variable), tf.cast(self.iterations, tf.float32) + 1
        tf.raw_ops.ResourceApplyAdam(
            var=variable.handle,
            m=self._momentums[place].handle,
            v=self._velocities[place].handle,
            beta1_power=self.beta_1**count,
            beta2_power=self.beta_2**count,
            lr=learning_rate,
            beta1=self.beta_1,
            beta2=self.beta_2,
            epsilon=self.epsilon,
            grad=gradient,
        )


class LossScale:
    """Keeps small gradients from vanishing in float16 (Micikevicius et al., 2018).

    Keras's own wrapper would not do: on several replicas, it looks for an overflow on the first alone.
    """

    PATIENCE = 1000
    """Steps without an overflow, after which the scale doubles."""

    def __init__(self) -> None:
        self.value, self.calm = tf.Variable(2.0**14, trainable=False), tf.Variable(0, trainable=False)

    def guard(self, norm: Tensor, apply: Callable[[], None]) -> Tensor:
        """Call `apply` unless the gradients' `norm` shows an overflow, which halves the scale instead.

        Gives the norm to log. That is 0 for a skipped step, but stays as it is once no scale helps.
        """
        finite, helps = tf.math.is_finite(norm), self.value > 2**-8
        tf.cond(finite, apply, lambda: None)
        calm = tf.where(finite, self.calm + 1, 0)
        self.value.assign(self.value * tf.where(finite, tf.where(calm == self.PATIENCE, 2.0, 1.0), 0.5))
        self.calm.assign(calm % self.PATIENCE)
        return tf.where(~finite & helps, 0.0, norm)
