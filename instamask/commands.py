"""The work of `python -m instamask`. Each command checks what it can before TensorFlow is imported."""

import json
from argparse import Namespace
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

import instamask
from data_prep.check import require_photos
from data_prep.masks import write_mask
from data_prep.readers import read_dataset
from editbase.errors import UserError
from editbase.files import folder_name, require_writable
from editcore.inpaint.config import inpainter_weights, is_onnx, not_exportable
from editcore.run import Run, require_export_folder
from editcore.segment.boxhead.config import SHIPPED_BOX_HEAD
from editcore.segment.classes.config import SHIPPED_CLASSES
from editcore.segment.grabcut.config import SHIPPED_GRABCUT
from editcore.serving.batch import Edit, Edited, Request, run_batch
from editcore.serving.paths import output_names
from editcore.serving.plan import BatchOptions, plan_batch
from instamask.config import TranslateConfig
from instamask.masks.sources import mask_source
from instamask.shipped import run_for
from instamask.upscaler.config import SHIPPED_UPSCALER


def masks(flags: Namespace) -> None:
    dataset = read_dataset(flags.data, masks=flags.supervision == "full")
    source = mask_source(flags.supervision, flags.mask_run, flags.group)
    plan = {}
    for name in flags.classes:
        records = source.usable(dataset.select(flags.split, name), name)
        require_photos(records)
        stems = output_names([record.path for record in records])
        plan[name] = records, [flags.out / folder_name(name) / f"{stem}.png" for stem in stems]
    outputs = [file for _, files in plan.values() for file in files]
    require_writable(outputs, (record.path for record in dataset.records), overwrite=flags.overwrite)

    for name, (records, files) in plan.items():
        written = 0
        source.fit(dataset.select(name=name), name)
        for (_, _, objects), file in zip(source.of_records(records, name), files, strict=True):
            if objects.any():
                write_mask(file, objects)
                written += 1
        unannotated = len(dataset.select(flags.split, name)) - len(files)
        print(
            json.dumps({"class": name, "written": written, "empty": len(files) - written, "unannotated": unannotated})
        )


def translate(flags: Namespace) -> int:
    run = _checked_run(flags)
    run.config(TranslateConfig).class_number(flags.to)
    plan = plan_batch(BatchOptions.of(vars(flags)), _model_files(run, flags))
    if len(plan.jobs) > 1 and (flags.box or flags.at or not all(mask.is_dir() for mask in flags.mask or ())):
        raise UserError(f"There are {len(plan.jobs)} photos: give --mask a folder with a mask for each, or nothing.")
    return run_batch(plan, lambda: _translation(run, flags))


def _model_files(run: Run, flags: Namespace) -> list[Path]:
    """All that a translation may rest on. Which of the helpers' files it reads depends on the run."""
    mask_run = flags.mask_run or run.config(TranslateConfig).mask_run
    helpers = [
        run.finder_file,
        SHIPPED_CLASSES,
        SHIPPED_BOX_HEAD,
        SHIPPED_UPSCALER,
        Run(mask_run).weights_file if mask_run else SHIPPED_GRABCUT,
    ]
    own = [run.config_file, run.trained(flags.checkpoint), inpainter_weights(flags.inpainter)]
    return [*own, *filter(Path.is_file, helpers)]


def _translation(run: Run, flags: Namespace) -> Edit:
    translator = _load(run, flags)
    if not flags.preview:  # TensorFlow takes seconds to set up the editor's graph, while the first photo is searched
        nothing = np.zeros((8, 8, 3), np.uint8), np.zeros((8, 8), np.int32), np.int32(0)
        ThreadPoolExecutor(1).submit(translator.editor.edit, *nothing)

    def edit(request: Request) -> Edited:
        where = {"at": flags.at, "boxes": flags.box, "mask": request.mask, "keep": flags.keep or ()}
        result = translator.translate(request.pixels, flags.to, **where, allow_whole=True, draw=flags.preview)
        lists = {"replaced": result.replaced, "kept": result.kept, "left": result.left}
        report: dict[str, object] = {key: [one.report() for one in objects] for key, objects in lists.items()}
        if result.left:
            report["note"] = "a close-up was left as it is; --at or --box translates it all the same"
        return Edited(
            result.image, result.changed, {"to": flags.to, "objects": result.objects} | report, result.mask > 0
        )

    return edit


def export(flags: Namespace) -> None:
    run = _checked_run(flags)
    if is_onnx(flags.inpainter):
        raise not_exportable(flags.inpainter)
    require_export_folder(flags.out, overwrite=flags.overwrite)
    translator = _load(run, flags)
    from instamask.inference.export import export_saved_model

    export_saved_model(translator, flags.out.resolve())
    print(f"Wrote {flags.out / 'saved_model.pb'} from step {translator.step}. It matches the live model.")


def _checked_run(flags: Namespace) -> Run:
    if flags.to and not flags.run:
        run = run_for(flags.to, Run.all_of("translate"))
    else:
        run = Run.named_or_newest(flags.run, "translate")
    run.config(TranslateConfig).check_inpainter(flags.inpainter)
    inpainter_weights(flags.inpainter)
    return run


def _load(run: Run, flags: Namespace) -> instamask.Translator:
    return instamask.Translator.load(
        run.folder, checkpoint=flags.checkpoint, mask_run=flags.mask_run, inpainter=flags.inpainter
    )
