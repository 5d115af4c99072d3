"""`eval_tf.py --removal` and `--inpaint`. A run folder keeps its results; TensorFlow is imported only to measure."""

from argparse import Namespace
from collections.abc import Callable, Sequence

import numpy as np

from data_prep.check import require_photos
from data_prep.classes import class_numbers
from data_prep.manifest import manifest_digest
from data_prep.readers import absolute, read_dataset
from data_prep.records import in_hash_order
from editbase.environment import load_tensorflow
from editbase.errors import UserError
from editbase.files import folder_name
from editcore.metrics.results import Report, Result, cached_result, read_result
from editcore.run import Run
from objrm.config import model_config
from objrm.evaluation.judge.config import JudgeConfig
from objrm.evaluation.protocol import Protocol
from objrm.evaluation.summary import describe_removal


def removal(flags: Namespace) -> Report:
    _require_new_sheet(flags)
    result = removal_result(flags, flags.run, again=True)
    return result, describe_removal(result)


def inpaint(flags: Namespace) -> Report:
    """`--run` is an in-painter's run, or a remover's, which may have trained its own."""
    dataset = read_dataset(flags.data)
    require_photos(photos := in_hash_order(dataset.select(flags.split or dataset.measured_split))[: flags.limit])
    of_remover = flags.run and Run(flags.run).description()["config"]["task"] != "inpaint"
    _require_new_sheet(flags)
    load_tensorflow()
    from editcore.inpaint.evaluation import describe_fills, evaluate_fills
    from editcore.inpaint.inpainter import load_inpainter
    from objrm.inference.remover import Remover

    inpainter = Remover.load(flags.run).two_stages.inpainter if of_remover else load_inpainter(flags.run)
    result = evaluate_fills(inpainter, photos, flags.seed, flags.lpips, flags.sheet)
    return result, describe_fills(result)


def load_judge(run: str, classes: Sequence[str]) -> Callable[[np.ndarray, str], bool]:
    """Whether a judge sees one of the `classes` in a photo, and more surely than it sees any other of them."""
    places = class_numbers(classes, Run(run).config(JudgeConfig).classes)
    weights = Run(run).exported(JudgeConfig)
    load_tensorflow()
    from objrm.evaluation.judge.network import Judge

    judge = Judge(weights)
    return lambda photo, name: bool(np.argmax([*judge(photo)[places], 0]) == classes.index(name))


def removal_result(flags: Namespace, run: str | None, *, again: bool = False) -> Result:
    """What `eval_tf.py`'s flags ask of a run, or of the shipped model."""
    data, checkpoint = absolute(flags.data or model_config(run).data), flags.checkpoint or "latest"
    dataset = read_dataset(data, masks=flags.masks == "human")
    protocol = Protocol(dataset, flags.split or dataset.measured_split, run, flags.judge, flags.classes, flags.limit)
    outside = protocol.outside_masks(flags.masks, flags.dilate or 0, flags.least_score) if flags.masks else None

    def measure() -> Result:
        load_tensorflow()
        from objrm.evaluation.trials import evaluate_removal

        return evaluate_removal(protocol, outside, checkpoint, flags.lpips, flags.sheet)

    if not run or outside:
        return measure()
    file = Run(run).evaluation / f"{folder_name(protocol.split)}-removal.json"
    asked = {"step": Run(run).step(checkpoint), "classes": protocol.classes, "photos": manifest_digest(protocol.photos)}
    if not (again or flags.judge):  # a table may show what any judge said
        if file.is_file() and asked.items() <= (kept := read_result(file))["asked"].items():
            return kept
        raise UserError(
            f"{run} has not been measured as it is now, on these photos and classes: give --judge, so that it can be."
        )
    judge = [absolute(flags.judge), protocol.judge.step("best")] if protocol.judge else None
    return cached_result(file, asked | {"judge": judge, "lpips": bool(flags.lpips)}, measure, again=again)


def _require_new_sheet(flags: Namespace) -> None:
    if flags.sheet and flags.sheet.exists():
        raise UserError(f"{flags.sheet} exists: choose another --sheet.")
