"""The work of `python -m objrm`. Each command checks what it can before TensorFlow is imported."""

from argparse import Namespace
from pathlib import Path
from typing import Any

import objrm
from data_prep.files import require_writable
from data_prep.images import read_photo
from editcore.comparison import write_result
from editcore.outputs import Outputs, edit_each, edited_photo, require_export_folder
from objrm.classes import class_numbers
from objrm.models import model_config


def remove(flags: Namespace) -> int:
    class_numbers(flags.classes or (), model_config(flags.run).classes)
    outputs = Outputs(flags)
    remover = objrm.Remover.load(flags.run, checkpoint=flags.checkpoint)

    def edit(path: Path) -> dict[str, Any]:
        photo = read_photo(path)
        result = remover.remove(photo.pixels, flags.classes, mask=outputs.given_mask(path), grow=not flags.exact)
        changed = result.mask > 0
        return outputs.write(path, edited_photo(photo, result.image, changed), changed) | {"found": result.found}

    return edit_each(outputs.photos, edit)


def export(flags: Namespace) -> None:
    model_config(flags.run)
    require_export_folder(flags.out, overwrite=flags.overwrite)
    remover = objrm.Remover.load(flags.run, checkpoint=flags.checkpoint)
    from objrm.export import export_saved_model

    export_saved_model(remover, flags.out.resolve())
    print(f"Wrote {flags.out / 'saved_model.pb'}. It matches the live model.")


def study(flags: Namespace) -> None:
    from objrm.study.page import write_study

    page, key = write_study(flags.edits, flags.name, flags.count, flags.seed, flags.out)
    print(f"Give each judge {page}. Keep {key} from them: it says whose each picture is.")


def score(flags: Namespace) -> None:
    from objrm.study.scoring import describe_study, score_study

    require_writable([flags.json] if flags.json else [], [flags.key, *flags.answers], overwrite=True)
    print(describe_study(result := score_study(flags.key, flags.answers)))
    if flags.json:
        write_result(flags.json, result)
