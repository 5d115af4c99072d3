"""`--task upscale`: restore crops of large objects that were shrunk, and spoiled as a generator's pictures are."""

from collections.abc import Callable, Sequence
from functools import partial

import cv2
import numpy as np
import tensorflow as tf
from tensorflow import Tensor

from data_prep.geometry import longer_side, resize_area, scaled_size
from data_prep.images import read_photo
from data_prep.records import Dataset, Record, hold_out
from data_prep.sampling import Draw, Sample, Sampler, colour_jitter
from editbase.sheets import contact_sheet
from editbase.store import disk_cached
from editcore.imageops.pixels import denormalize, normalize, quantize
from editcore.imageops.resize import resize_bicubic
from editcore.inpaint.losses import RestorationLosses
from editcore.nn.randomness import StatelessRng
from editcore.run import Run
from editcore.training.task import Batch, Due, Evaluation, Losses, Memory, Task, Update, export_network
from instamask.upscaler.config import SCALE, UpscaleConfig
from instamask.upscaler.network import Upscaler

_LENGTH = 110 * SCALE  # of an object in its enlarged frame
_TRIES = 3


class CropSampler:
    """Gives "image", uint8 [size, size, 3], from around an object's middle, and "small", its degraded copy."""

    def __init__(self, records: Sequence[Record], config: UpscaleConfig) -> None:
        self._objects, self._size = [(r.path, box) for r in records for box in config.boxes(r)], config.size
        self._pixels = disk_cached(self._read)

    def __len__(self) -> int:
        return len(self._objects)

    def __call__(self, draw: Draw) -> Sample:
        """Of a few crops, the one with the most detail: a photo's own blur is not to be learned."""
        pixels, size = self._pixels(draw.index(len(self))), self._size
        corners = draw.rng.triangular(0, 0.5, 1, (_TRIES, 2)) * (np.array(pixels.shape[:2]) - size)
        crops = [pixels[top : top + size, left : left + size] for top, left in corners.astype(int)]
        crop = max(crops, key=lambda one: np.abs(cv2.Laplacian(one, cv2.CV_16S)).mean())
        image = colour_jitter(cv2.flip(crop, 1) if draw.chance(0.5) else crop, draw, 0.7)
        return {"image": image, "small": degraded(image, draw.rng)}

    def _read(self, index: int) -> np.ndarray:
        path, box = self._objects[index]
        x0, y0, x1, y1 = (max(round(edge), 0) for edge in box)
        pixels = read_photo(path).pixels[y0 : max(y1, y0 + 1), x0 : max(x1, x0 + 1)]
        sides = scaled_size(pixels, min(_LENGTH / longer_side(box), 1))
        return resize_area(pixels, *(max(side, self._size) for side in sides))


def degraded(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A uint8 square, `SCALE` times smaller, with some blur, noise and checkerboard."""
    side = len(image) // SCALE
    soft = cv2.GaussianBlur(image.astype(np.float32), (0, 0), rng.uniform(0.1, 0.6) * SCALE)
    noise = rng.uniform(0, 3) * rng.normal(size=(side, side, 1))
    checkerboard = np.tile(rng.uniform(0, 3) * rng.normal(size=(2, 2, 3)), (side // 2, side // 2, 1))
    small = resize_area(soft, side, side) + noise + checkerboard - checkerboard.mean(axis=(0, 1))
    return np.clip(np.round(small), 0, 255).astype(np.uint8)


def prepare(config: UpscaleConfig, dataset: Dataset) -> Callable[[], Task]:
    return partial(UpscaleTask, config, *hold_out(config.photos(dataset), config.held_out))


class UpscaleTask(Task):
    def __init__(self, config: UpscaleConfig, train: list[Record], held_out: list[Record]) -> None:
        self._network, self._ema = Upscaler(config), Upscaler(config)
        self._losses = RestorationLosses(config, "upscaler", self._network.paint)
        self._held_out, sampler = CropSampler(held_out, config), CropSampler(train, config)

        self.sampler: Sampler = sampler
        self.updates = {
            "upscaler": Update(self._network, config.optimizer, self._ema, ema_decay=0.99),
            "critics": Update(self._losses.critics, config.critic_optimizer),
        }
        self.memories: dict[str, Memory] = {}
        self.data_stats = {"train photos": len(train), "train objects": len(sampler), "held-out photos": len(held_out)}

    def losses(self, batch: Batch, step: Tensor, random: StatelessRng, due: Due) -> Losses:
        image, small = normalize(batch["image"]), normalize(batch["small"])
        return self._losses(lambda: self._network(small), image, tf.ones_like(image[..., :1]), step)

    def evaluate(self) -> Evaluation:
        samples = [self._held_out(Draw(0, position)) for position in range(min(2 * len(self._held_out), 64))]
        image, small = (normalize(np.stack([sample[key] for sample in samples])) for key in ("image", "small"))
        pictures = {"perceptual": self._ema(small), "bicubic": resize_bicubic(small, image.shape[1:3])}
        metrics = {name: self._losses.distance(picture, image) for name, picture in pictures.items()}
        shown = [quantize(denormalize(row[:10])).numpy() for row in (*reversed(pictures.values()), image)]
        sheet, rows = contact_sheet([list(row) for row in shown], 144), ["Bicubic", "Upscaled", "Photo"]
        return Evaluation(metrics, metrics["perceptual"], sheet, sheet_rows=rows, scored_by=["perceptual"])

    def export(self, run: Run) -> None:
        """The last step's, as the discriminators' texture costs perceptual distance."""
        export_network(run, "upscaler", UpscaleConfig, Upscaler, checkpoint="latest")
