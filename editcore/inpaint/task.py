"""`--task inpaint`: reconstruct random holes, against one discriminator on pixels and one on DINO's features."""

from collections.abc import Callable
from functools import partial

import numpy as np
import tensorflow as tf
from tensorflow import Tensor

from data_prep.records import Dataset, Record, hold_out
from data_prep.sampling import Draw, Sampler
from editbase.sheets import contact_sheet
from editcore.imageops.pixels import denormalize, normalize, quantize
from editcore.inpaint.config import InpaintConfig
from editcore.inpaint.losses import RestorationLosses
from editcore.inpaint.network import InpaintNetwork
from editcore.inpaint.samples import HoleSampler
from editcore.nn.randomness import StatelessRng
from editcore.run import Run
from editcore.training.task import Batch, Due, Evaluation, Losses, Memory, Task, Update, export_network


def prepare(config: InpaintConfig, dataset: Dataset) -> Callable[[], Task]:
    return partial(InpaintTask, config, *hold_out(config.photos(dataset), config.held_out))


class InpaintTask(Task):
    def __init__(self, config: InpaintConfig, train: list[Record], held_out: list[Record]) -> None:
        self._network, self._ema = InpaintNetwork(config), InpaintNetwork(config)
        self._losses = RestorationLosses(config, "inpainter", self._network.paint)
        held_out_sampler = HoleSampler(held_out, config.size)
        self._held_out = [held_out_sampler(Draw(0, position)) for position in range(min(len(held_out), 64))]
        sampler = HoleSampler(train, config.size, config.object_holes)

        self.sampler: Sampler = sampler
        self.updates = {
            "inpainter": Update(self._network, config.optimizer, self._ema, ema_decay=0.998),
            "critics": Update(self._losses.critics, config.critic_optimizer),
        }
        self.memories: dict[str, Memory] = {}
        self.data_stats = {"train photos": len(train), "held-out photos": len(held_out)}
        if config.object_holes:
            self.data_stats["silhouettes"] = sampler.silhouettes

    def losses(self, batch: Batch, step: Tensor, random: StatelessRng, due: Due) -> Losses:
        image, hole = normalize(batch["image"]), tf.cast(batch["hole"], tf.float32)[..., None]
        return self._losses(lambda: self._network(image, hole, random.normal(hole.shape)), image, hole, step)

    def evaluate(self) -> Evaluation:
        distances, columns = [], []
        for sample in self._held_out:
            image, hole = normalize(sample["image"][None]), tf.cast(sample["hole"][None, ..., None], tf.float32)
            filled = self._ema(image, hole, StatelessRng(0).normal(hole.shape))
            distances.append(self._losses.distance(filled, image))
            columns.append([quantize(denormalize(picture))[0].numpy() for picture in (image * (1 - hole), filled)])
        distance, sheet = float(np.mean(distances)), contact_sheet(list(zip(*columns[:8], strict=True)), 192)
        rows = ["With a hole", "Filled"]
        return Evaluation({"perceptual": distance}, distance, sheet, sheet_rows=rows, scored_by=["perceptual"])

    def export(self, run: Run) -> None:
        export_network(run, "inpainter", InpaintConfig, InpaintNetwork)
