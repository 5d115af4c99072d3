"""`eval_tf.py --kid` and `--mask-iou`. A run folder keeps its results, and TensorFlow is imported only to measure."""

from argparse import Namespace
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from data_prep.check import require_photos
from data_prep.demo import DEMO
from data_prep.images import list_images
from data_prep.manifest import manifest_digest
from data_prep.readers import absolute, read_dataset
from editbase.environment import load_tensorflow
from editbase.errors import UserError
from editbase.files import folder_name
from editcore.metrics.kid import describe_distance
from editcore.metrics.results import Report, Result, cached_result
from editcore.run import Run
from editcore.segment.coseg import GROUP
from instamask.config import TranslateConfig
from instamask.evaluation.mask_iou import describe_masks, evaluate_masks
from instamask.masks.sources import mask_source

if TYPE_CHECKING:
    from instamask.evaluation.kid import Judging


def kid(flags: Namespace, load_judge: Callable[[str, Sequence[str]], Judging]) -> Report:
    """`load_judge` takes a judge's run and the two classes."""
    run = Run.named_or_newest(flags.run, "translate")
    judge = load_judge(flags.judge, run.config(TranslateConfig).classes) if flags.judge else None
    result = run_kid(run, flags.data, flags.split, flags.checkpoint or "best", flags.seed, judge, again=True)
    from instamask.evaluation.kid import describe_run

    demo = "\nThis is the demo set: its figures say nothing about photos." * (result["asked"]["data"] == DEMO)
    return result, f"{describe_run(result)}\nKID flatters, so look at the edits too: {run.evaluation}{demo}"


def folder_kid(flags: Namespace) -> Report:
    real, fake = list_images(flags.real), list_images(flags.fake)
    load_tensorflow()
    from editcore.metrics.inception import Inception, compare_folders

    result = compare_folders(Inception(), real, fake, flags.seed)
    return result, describe_distance(result)


def mask_iou(flags: Namespace) -> Report:
    masks = mask_source(flags.supervision, flags.mask_run, GROUP if flags.group is None else flags.group)
    dataset = read_dataset(flags.data, masks=True)
    scores = evaluate_masks(dataset, masks, flags.classes, flags.split or dataset.measured_split)
    result = {"supervision": flags.supervision} | scores
    return result, describe_masks(result)


def run_kid(
    run: Run,
    data: str | None,
    split: str | None,
    checkpoint: str,
    seed: int,
    judge: Judging | None = None,
    *,
    again: bool = False,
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
        from instamask.evaluation.kid import Evaluator
        from instamask.inference.translator import Translator

        evaluator = Evaluator(Translator.load(run.folder, checkpoint=checkpoint), dataset, chosen, seed, judge)
        return {"run": str(run.folder)} | evaluator.evaluate(run.evaluation)

    asked = {
        "data": data,
        "photos": manifest_digest(dataset.select(chosen)),
        "step": run.step(checkpoint),
        "seed": seed,
    }
    return cached_result(run.evaluation / f"{folder_name(chosen)}-kid.json", asked, measure, again=again)


def run_mask_iou(run: Run, data: str | None) -> Result | None:
    """The IoU of the run's supervision on its two classes, if `data` or its own data has human masks of both."""
    config = run.config(TranslateConfig)
    dataset = read_dataset(source := absolute(data or config.data), masks=bool(data))
    split = dataset.measured_split
    if not data and not all(any(r.has_masks(name) for r in dataset.select(split)) for name in config.classes):
        return None
    masks = mask_source(config.supervision, config.mask_run, config.group)
    return cached_result(
        run.evaluation / f"{split}-mask-iou.json",
        {"data": source, "photos": manifest_digest(dataset.select(split))},
        lambda: {"supervision": config.supervision} | evaluate_masks(dataset, masks, config.classes, split),
    )
