"""The work of `python -m instamask`. Each command checks what it can before TensorFlow is imported."""

import json
from argparse import Namespace
from pathlib import Path
from typing import Any

import instamask
from data_prep.check import require_photos
from data_prep.errors import UserError
from data_prep.files import folder_name, require_writable
from data_prep.images import read_photo, write_mask
from data_prep.readers import read_dataset
from editcore.outputs import (
    Outputs,
    edit_each,
    edited_photo,
    output_names,
    require_export_folder,
)
from editcore.run import Run
from instamask.config import TranslateConfig
from instamask.masks import mask_source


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
        source.study(dataset.select(name=name), name)
        for (_, _, objects), file in zip(source.of_records(records, name), files, strict=True):
            if objects.any():
                write_mask(file, objects)
                written += 1
        unannotated = len(dataset.select(flags.split, name)) - len(files)
        print(
            json.dumps({"class": name, "written": written, "empty": len(files) - written, "unannotated": unannotated})
        )


def translate(flags: Namespace) -> int:
    run = Run.named_or_newest(flags.run, "translate")
    run.config(TranslateConfig).class_number(flags.to)
    outputs = Outputs(flags)
    if (count := len(outputs.photos)) > 1 and (flags.box or (flags.mask and not flags.mask.is_dir())):
        raise UserError(f"{flags.photos} holds {count} photos: give --mask a folder with a mask for each, or nothing.")
    translator = instamask.Translator.load(run.folder, checkpoint=flags.checkpoint, mask_run=flags.mask_run)

    def edit(path: Path) -> dict[str, Any]:
        photo = read_photo(path)
        result = translator.translate(photo.pixels, flags.to, boxes=flags.box, mask=outputs.given_mask(path))
        edited = edited_photo(photo, result.image, result.changed, result.mask > 0)
        return outputs.write(path, edited, result.changed) | {"to": flags.to, "objects": result.objects}

    return edit_each(outputs.photos, edit)


def export(flags: Namespace) -> None:
    run = Run.named_or_newest(flags.run, "translate")
    run.config(TranslateConfig)
    require_export_folder(flags.out, overwrite=flags.overwrite)
    translator = instamask.Translator.load(run.folder, checkpoint=flags.checkpoint, mask_run=flags.mask_run)
    from instamask.export import export_saved_model

    export_saved_model(translator, flags.out.resolve())
    print(f"Wrote {flags.out / 'saved_model.pb'} from step {translator.step}. It matches the live model.")
