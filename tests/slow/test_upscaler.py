import cv2
import numpy as np
import skimage.data

from editcore.imageops.pixels import denormalize, normalize
from editcore.run import Run
from editcore.training.loop import Trainer
from instamask.upscaler.network import shipped_upscaler
from instamask.upscaler.task import degraded, prepare


def test_a_run_learns_to_beat_bicubic_and_exports(tiny, demo, tmp_path):
    run, config = Run(tmp_path), tiny["upscale"].changed({"adversarial": 0, "held_out": 0.4, "optimizer.rate": 5e-3})
    Trainer(prepare(config, demo), config, run).train(100)
    assert run.metrics()[-1]["held_out/perceptual"] < run.metrics()[-1]["held_out/bicubic"]
    assert run.weights_file.is_file()


def test_the_shipped_upscaler_gives_a_cat_its_fine_detail_back():
    def detail(image):
        return np.abs(cv2.Laplacian(np.asarray(image, np.float32), -1)).mean()

    cat = skimage.data.chelsea()[30:270, 100:340]
    small = degraded(cat, np.random.default_rng(0))
    restored = denormalize(shipped_upscaler()(normalize(small[None])))[0].numpy()
    bicubic = cv2.resize(small, (240, 240), interpolation=cv2.INTER_CUBIC)
    assert np.abs(restored - cat).mean() < 8
    assert abs(detail(restored) - detail(cat)) < 0.7 * abs(detail(bicubic) - detail(cat))
