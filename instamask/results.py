"""A translation run's figures, which its folder keeps. TensorFlow is imported only if they must be measured."""

from data_prep.check import require_photos
from data_prep.environment import load_tensorflow
from data_prep.errors import UserError
from data_prep.files import folder_name
from data_prep.readers import absolute, read_dataset
from editcore.comparison import Result, remembered
from editcore.run import Run
from instamask.config import TranslateConfig
from instamask.masks import mask_source
from instamask.masks.evaluate import evaluate_masks


def run_kid(
    run: Run, data: str | None, split: str | None, checkpoint: str, seed: int, *, again: bool = False
) -> Result:
    config = run.config(TranslateConfig)
    dataset = read_dataset(data := absolute(data or config.data))
    chosen = split or dataset.measured_split

    def measure() -> Result:
        for name in config.classes:
            require_photos(photos := dataset.select(chosen, name))
            if len(photos) < 2:
                raise UserError(f"KID needs 2 photos of {name}, and the {chosen} split of {data} has {len(photos)}.")
        load_tensorflow()
        from instamask.evaluate import Evaluator
        from instamask.translator import Translator

        evaluator = Evaluator(Translator.load(run.folder, checkpoint=checkpoint), dataset, chosen, seed)
        return {"run": str(run.folder)} | evaluator.evaluate(run.evaluation)

    asked = {"data": data, "step": run.step(checkpoint), "seed": seed}
    return remembered(run.evaluation / f"{folder_name(chosen)}-kid.json", asked, measure, again=again)


def run_mask_iou(run: Run, data: str | None) -> Result | None:
    """The IoU of the run's supervision on its two classes, if `data` or its own data has human masks of both."""
    config = run.config(TranslateConfig)
    dataset = read_dataset(source := absolute(data or config.data), masks=bool(data))
    split = dataset.measured_split
    if not data and not all(any(r.has_masks(name) for r in dataset.select(split)) for name in config.classes):
        return None
    masks = mask_source(config.supervision, config.mask_run, config.group)
    return remembered(
        run.evaluation / f"{split}-mask-iou.json",
        {"data": source},
        lambda: {"supervision": config.supervision} | evaluate_masks(dataset, masks, config.classes, split),
    )
