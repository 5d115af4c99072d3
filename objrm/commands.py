"""The work of `python -m objrm`. Each command checks what it can before TensorFlow is imported."""

from argparse import Namespace

import objrm
from editbase.files import require_writable
from editcore.inpaint.config import inpainter_weights, is_onnx, not_exportable
from editcore.metrics.results import write_result
from editcore.run import Run, require_export_folder
from editcore.segment.boxhead.config import SHIPPED_BOX_HEAD
from editcore.segment.classes.config import SHIPPED_CLASSES
from editcore.segment.coseg.config import SHIPPED_COSEG
from editcore.segment.grabcut.config import SHIPPED_GRABCUT
from editcore.serving.batch import Edit, Edited, Request, run_batch
from editcore.serving.plan import BatchOptions, plan_batch
from objrm.config import RemoveConfig, example_photos, model_config, require_classes


def remove(flags: Namespace) -> int:
    require_classes(flags.classes or (), _checked_config(flags))
    if flags.like:
        example_photos(flags.like)
    run = Run(flags.run) if flags.run else None
    model = [run.config_file, run.trained(flags.checkpoint)] if run else []
    model += [SHIPPED_CLASSES, SHIPPED_BOX_HEAD, SHIPPED_GRABCUT, SHIPPED_COSEG, inpainter_weights(flags.inpainter)]
    return run_batch(plan_batch(BatchOptions.of(vars(flags)), model), lambda: _removal(flags))


def _removal(flags: Namespace) -> Edit:
    remover = objrm.Remover.load(flags.run, checkpoint=flags.checkpoint, inpainter=flags.inpainter)
    if flags.like:
        remover.like(flags.like)

    def edit(request: Request) -> Edited:
        result = remover.remove(
            request.pixels,
            flags.classes,
            like=flags.like,
            at=flags.at or (),
            boxes=flags.box or (),
            mask=request.mask,
            keep=flags.keep or (),
            threshold=flags.threshold,
            grow=not (flags.exact or request.dilated),
            allow_whole=True,
            attached=not flags.only_objects,
            draw=flags.preview,
        )
        lists = {"objects": result.objects, "attached": result.attached, "kept": result.kept}
        report = {"found": result.found} | {key: [one.report() for one in objects] for key, objects in lists.items()}
        return Edited(result.image, result.mask > 0, report)

    return edit


def export(flags: Namespace) -> None:
    _checked_config(flags)
    if is_onnx(flags.inpainter):
        raise not_exportable(flags.inpainter)
    require_export_folder(flags.out, overwrite=flags.overwrite)
    remover = objrm.Remover.load(flags.run, checkpoint=flags.checkpoint, inpainter=flags.inpainter)
    from objrm.inference.export import export_saved_model

    export_saved_model(remover, flags.out.resolve())
    print(f"Wrote {flags.out / 'saved_model.pb'}. It matches the live model.")


def study(flags: Namespace) -> None:
    from objrm.evaluation.study import write_study

    page, key = write_study(flags.edits, flags.name, flags.count, flags.seed, flags.out)
    print(f"Give each judge {page}. Keep {key} from them: it says whose each picture is.")


def score(flags: Namespace) -> None:
    from objrm.evaluation.study import describe_study, require_score_file, score_study

    require_writable([flags.json] if flags.json else [], [flags.key, *flags.answers], overwrite=True)
    if flags.json:
        require_score_file(flags.json)
    print(describe_study(result := score_study(flags.key, flags.answers)))
    if flags.json:
        write_result(flags.json, result)


def _checked_config(flags: Namespace) -> RemoveConfig:
    (config := model_config(flags.run)).check_inpainter(flags.inpainter)
    inpainter_weights(flags.inpainter)
    return config
