"""`train_tf.py` for test_scale.py: it saves this process's own state as STATE, or is killed on reaching KILL_AT."""

import os
import signal
from pathlib import Path

import train_tf
from editbase.environment import load_tensorflow

load_tensorflow()
from editcore.checkpoint import save_variables  # noqa: E402
from editcore.training.loop import Trainer  # noqa: E402
from editcore.training.step import TrainStep  # noqa: E402

step, train = TrainStep.step, Trainer.train


def mortal_step(train_step, batch):
    if str(train_step.count.numpy()) == os.environ.get("KILL_AT"):
        os.kill(os.getpid(), signal.SIGKILL)
    return step(train_step, batch)


def train_and_tell(trainer, *arguments, **options):
    train(trainer, *arguments, **options)
    save_variables(Path(os.environ["STATE"]), trainer.train_step.state(), {})


TrainStep.step, Trainer.train = mortal_step, train_and_tell
train_tf.main()
