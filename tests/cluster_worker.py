"""`train_tf.py` for test_scale.py: it saves this process's own state as STATE, or is killed on reaching KILL_AT."""

import os
import signal
from pathlib import Path

import train_tf
from data_prep.environment import load_tensorflow

load_tensorflow()
from editcore.loop import Trainer  # noqa: E402
from editcore.step import Stepper  # noqa: E402
from editcore.weights import save_variables  # noqa: E402

step, train = Stepper.step, Trainer.train


def mortal_step(stepper, batch):
    if str(stepper.count.numpy()) == os.environ.get("KILL_AT"):
        os.kill(os.getpid(), signal.SIGKILL)
    return step(stepper, batch)


def train_and_tell(trainer, *arguments):
    train(trainer, *arguments)
    save_variables(Path(os.environ["STATE"]), trainer.stepper.state(), {})


Stepper.step, Trainer.train = mortal_step, train_and_tell
train_tf.main()
