"""The work of `python -m instamask`. Each command checks what it can before TensorFlow is imported."""

import json
from argparse import Namespace
from pathlib import Path
from typing import Any

from tqdm import tqdm

import instamask
from data_prep.errors import UserError
from data_prep.geometry import bounding_box
from data_prep.images import list_images, read_mask, read_photo, write_mask, write_photo
from data_prep.readers import read_dataset
from data_prep.records import require_photos
from editcore.outputs import edit_each, edited_photo, folder_name, mask_file, output_names, require_writable
from editcore.run import Run
from instamask.config import TranslateConfig
from instamask.masks import mask_source


def masks(flags: Namespace) -> None:
    dataset, source = read_dataset(flags.data), mask_source(flags.supervision, flags.mask_run)
    plan = {}
    for name in flags.classes:
        records = source.usable(dataset.select(flags.split, name), name)
        require_photos(records)
        stems = output_names([record.path for record in records])
        plan[name] = list(zip(records, (flags.out / folder_name(name) / f"{stem}.png" for stem in stems), strict=True))
    outputs = [path for pairs in plan.values() for _, path in pairs]
    require_writable(outputs, (record.path for record in dataset.records), overwrite=flags.overwrite)

    for name, pairs in plan.items():
        written = 0
        for record, path in tqdm(pairs, desc=f"Masking {name}", unit="photo", disable=None):
            if (objects := source.of_record(read_photo(record.path).pixels, record, name)).any():
                write_mask(path, objects)
                written += 1
        unannotated = len(dataset.select(flags.split, name)) - len(pairs)
        print(
            json.dumps({"class": name, "written": written, "empty": len(pairs) - written, "unannotated": unannotated})
        )


def translate(flags: Namespace) -> int:
    run, photos = Run.named_or_newest(flags.run, "translate"), list_images(flags.photos)
    run.config(TranslateConfig).class_number(flags.to)
    given_masks = list_images(flags.mask) if flags.mask else []
    if len(photos) > 1 and not (flags.mask and flags.mask.is_dir()):
        raise UserError(f"{flags.photos} holds {len(photos)} photos: give --mask a folder with a mask for each.")
    names = dict(zip(photos, output_names(photos), strict=True))
    outputs = {photo: flags.out / f"{name}.{flags.format}" for photo, name in names.items()}
    saved_masks = {photo: flags.save_masks / f"{name}.png" for photo, name in names.items() if flags.save_masks}
    require_writable([*outputs.values(), *saved_masks.values()], photos + given_masks, overwrite=flags.overwrite)
    translator = instamask.Translator.load(run.folder, checkpoint=flags.checkpoint, mask_run=flags.mask_run)

    def edit(path: Path) -> dict[str, Any]:
        photo = read_photo(path)
        mask = read_mask(mask_file(flags.mask, path, names[path])) if flags.mask else None
        result = translator.translate(photo.pixels, flags.to, boxes=flags.box, mask=mask)
        write_photo(outputs[path], edited_photo(photo, result.image, result.changed, result.mask > 0))
        if saved_masks:
            write_mask(saved_masks[path], result.changed)
        return {
            "output": str(outputs[path]),
            "to": flags.to,
            "objects": result.objects,
            "changed_share": round(float(result.changed.mean()), 6),
            "changed_box": bounding_box(result.changed) if result.objects else None,
        }

    return edit_each(photos, edit)


def export(flags: Namespace) -> None:
    run = Run.named_or_newest(flags.run, "translate")
    run.config(TranslateConfig)
    contents = {entry.name for entry in flags.out.iterdir()} if flags.out.exists() else set()
    if contents - {"saved_model.pb", "fingerprint.pb", "variables", "assets"}:
        raise UserError(f"{flags.out} holds other files than a SavedModel: choose another --out.")
    if contents and not flags.overwrite:
        raise UserError(f"{flags.out} holds a SavedModel already: choose another --out, or give --overwrite.")
    translator = instamask.Translator.load(run.folder, checkpoint=flags.checkpoint)
    from instamask.export import export_saved_model

    export_saved_model(translator, flags.out.resolve())
    print(f"Wrote {flags.out / 'saved_model.pb'} from step {translator.step}. It matches the live model at two sizes.")
