"""Measure sceneedit's speed beside its baselines, and print the ratios. Keep the machine idle meanwhile."""

import argparse
import json
import os
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path

from benchmarks import editing, scale, scoring, training
from benchmarks.inputs import Inputs
from benchmarks.measure import NotHere, Row
from editbase.cli import Parser, run_command
from editbase.files import atomic_path
from editbase.tables import table

SECTIONS = {
    "steps": training.paper_steps,
    "gpu": training.gpu_step,
    "recipe": training.recipe,
    "feeding": training.feeding,
    "masks": scoring.box_to_mask,
    "kid": scoring.kid,
    "editing": editing.commands,
    "interfaces": editing.interfaces,
    "choosing": editing.choosing,
    "files": editing.files,
    "names": editing.names,
    "scale": scale.full_coco,
    "memory": scale.long_run,
}


def parse_flags() -> argparse.Namespace:
    parser = Parser(prog="benchmarks", description=__doc__)
    parser.add_argument("--json", type=Path, metavar="FILE", help="write the rows here too")
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=SECTIONS, metavar="S", help=", ".join(SECTIONS))
    parser.add_argument("--run", type=Path, help="a translator of the data's two classes (default: train one briefly)")
    data = "holds coco/ and giraffe-sheep/ (default: $SCENEEDIT_TEST_DATA, or else the demo set)"
    parser.add_argument("--data", type=Path, default=os.environ.get("SCENEEDIT_TEST_DATA"), metavar="DIR", help=data)
    return parser.parse_args()


def benchmark(flags: argparse.Namespace) -> None:
    if not flags.data:
        print("No --data: using the demo set. Its timings are a rough guide, and its IoUs none.", file=sys.stderr)
    rows: list[Row] = []
    with tempfile.TemporaryDirectory() as work:
        inputs = Inputs(flags.data, Path(work), flags.run)
        for section in flags.only:
            try:
                for row in SECTIONS[section](inputs):
                    print(f"{row.name}: {row.ratio:.2f}", file=sys.stderr)
                    rows.append(row)
            except ModuleNotFoundError as error:
                print(f"Left out of {section}: {error}. Install sceneedit[benchmarks].", file=sys.stderr)
            except NotHere as reason:
                print(f"Left out of {section}: it needs {reason}.", file=sys.stderr)
            if flags.json:
                with atomic_path(flags.json) as draft:
                    draft.write_text(json.dumps(list(map(asdict, rows)), indent=2) + "\n")
    print(table(["row", "figure", "against", "ratio", "target", "met", "note"], list(map(_cells, rows))))


def _cells(row: Row) -> list[str]:
    figures = [f"{figure:.4g} {row.unit}" for figure in (row.figure, row.against)]
    return [
        row.name,
        *figures,
        f"{row.ratio:.2f}",
        f"{row.target:g}",
        "yes" if row.ratio >= row.target else "no",
        row.note,
    ]


if __name__ == "__main__":
    run_command(lambda: benchmark(parse_flags()))
