"""A remover's figures, which its run folder keeps. TensorFlow is imported only if they must be measured."""

from argparse import Namespace

from data_prep.environment import load_tensorflow
from data_prep.errors import UserError
from data_prep.files import folder_name
from data_prep.readers import absolute, read_dataset
from editcore.comparison import Result, read_result, remembered
from editcore.run import Run
from objrm.evaluate.protocol import Protocol
from objrm.models import model_config


def removal_result(flags: Namespace, run: str | None, *, again: bool = False) -> Result:
    """What `eval_tf.py`'s flags ask of a run, or of the shipped model."""
    data = absolute(flags.data or model_config(run).data)
    dataset = read_dataset(data, masks=flags.masks == "human")
    split, checkpoint = flags.split or dataset.measured_split, flags.checkpoint or "latest"
    file = Run(run).evaluation / f"{folder_name(split)}-removal.json" if run and not flags.masks else None
    if not flags.judge:
        if not (
            run
            and file
            and file.is_file()
            and (kept := read_result(file))["asked"]["step"] == Run(run).step(checkpoint)
        ):
            raise UserError(f"{run} has not been measured as it is now: give --judge, so that it can be.")
        return kept
    protocol = Protocol(dataset, split, run, flags.judge, flags.classes, flags.limit)
    outside = protocol.outside_masks(flags.masks, flags.dilate or 0, flags.least_score) if flags.masks else None

    def measure() -> Result:
        load_tensorflow()
        from objrm.evaluate.trials import evaluate_removal

        return evaluate_removal(protocol, outside, checkpoint, flags.lpips, flags.sheet)

    if not (run and file):
        return measure()
    asked = {
        "data": data,
        "step": Run(run).step(checkpoint),
        "judge": [absolute(flags.judge), protocol.judge.step("best")],
        "classes": protocol.classes,
        "photos": len(protocol.photos),
        "lpips": bool(flags.lpips),
    }
    return remembered(file, asked, measure, again=again)
