"""Train every row of one of the papers' tables, then draw the table. What is finished is skipped.

All other flags are train_tf.py's, and go to every row.
"""

import argparse
import signal
import subprocess
import sys
from pathlib import Path

import eval_tf
import train_tf
from editbase.cli import Parser, count, run_command
from editbase.errors import Unannotated, UserError, unknown
from instamask.masks import SUPERVISIONS

_ABLATION = {
    "instagan": "discriminator.relativistic=false discriminator.scales=1 loss.cycle=10 loss.feature_matching=0",
    "relativistic": "discriminator.scales=1 loss.cycle=10 loss.feature_matching=0",
    "multi-scale": "loss.cycle=10 loss.feature_matching=0",
    "no-rgb-cycle": "loss.feature_matching=0",
    "feature-matching": "feature_decay=0",
    "moving-average": "",
}

_NOTHING_OF_OURS = (
    "model=photos discriminator.dino_blocks= discriminator.augmentation=0 loss.dino_gan=0 loss.dino_matching=0"
)
"""So that under `fast` too, the ablation's rows are the paper's models, on narrower networks."""

_TRANSLATION_SWEEPS = {
    "supervision": {name: f"--supervision {name}" for name in SUPERVISIONS},
    "ablation": {name: f"--set {_NOTHING_OF_OURS} {changes}" for name, changes in _ABLATION.items()},
    "variants": {
        "mask-discriminator": "--set loss.mask_gan=1",
        "fourth-channel": "--set model=fourth_channel",
        "attention": "--supervision none --set model=attention",
    },
}
"""Gokaslan's experiments: each row's name, and its flags for `train_tf.py`."""

_JOINT = "--set edit=pixels inpainter.training=alternating"
_PLAIN = "loss.style=0 loss.variation=0"

_REMOVAL_SWEEPS = {
    "priors": {
        "none": "--prior none",
        "boxes": "--prior boxes",
        "pascal-10": "--prior pascal --prior-count 10",
        "pascal-100": "--prior pascal --prior-count 100",
        "pascal": "--prior pascal",
    },
    "inpainter": {
        "plain": f"{_JOINT} inpainter.buffer=false inpainter.critic=global {_PLAIN}",
        "buffer": f"{_JOINT} inpainter.critic=global {_PLAIN}",
        "local-critic": f"{_JOINT} {_PLAIN}",
        "tv-and-style": _JOINT,
    },
    "joint": {"apart": "--set edit=pixels inpainter.training=first", "joint": _JOINT},
}
"""Shetty's tables, likewise."""

SWEEPS = {
    name: {row: ["--task", task, *flags.split()] for row, flags in rows.items()}
    for task, sweeps in (("translate", _TRANSLATION_SWEEPS), ("remove", _REMOVAL_SWEEPS))
    for name, rows in sweeps.items()
}
_TABLE_FLAGS = ("mask_data", "judge", "limit")


def parse_flags() -> tuple[argparse.Namespace, list[str]]:
    parser = Parser(description=__doc__, allow_abbrev=False)
    parser.add_argument("sweep", choices=SWEEPS)
    parser.add_argument("--out", required=True, type=Path, help="gets a run folder for each row, and tables/")
    parser.add_argument("--rows", nargs="+", metavar="ROW", help="default: all that the data allows")
    parser.add_argument("--seeds", nargs="+", type=count, metavar="S", help="train each row once with each")
    parser.add_argument("--mask-data", metavar="DIR", help="human masks of the classes, to plot mask IoU against KID")
    parser.add_argument("--judge", metavar="RUN", help="a --task judge run, which a removal sweep needs")
    parser.add_argument("--limit", metavar="N", help="measure removals on N of the photos")
    flags, shared = parser.parse_known_args()
    if (flags.sweep in _REMOVAL_SWEEPS) != bool(flags.judge):
        parser.error(f"the sweep {flags.sweep} {'takes no' if flags.judge else 'needs'} --judge")
    own = {"--run", "--task", *["--seed"] * bool(flags.seeds)}
    if taken := own.intersection(word.partition("=")[0] for word in shared):
        parser.error(f"a sweep chooses {' and '.join(sorted(taken))} itself")
    return flags, shared


def sweep(flags: argparse.Namespace, shared: list[str]) -> int:
    rows = SWEEPS[flags.sweep]
    if stray := [row for row in flags.rows or () if row not in rows]:
        raise unknown("row", stray[0], rows)
    commands = _commands({row: [*shared, *rows[row]] for row in flags.rows or rows}, flags.seeds, flags.out)
    table = ["--table", *(str(flags.out / row) for row in commands), "--out", str(flags.out / "tables"), "--overwrite"]
    table += [f"--{name.replace('_', '-')}={value}" for name in _TABLE_FLAGS if (value := getattr(flags, name))]
    eval_tf.parse_flags(table)

    waiting, left_out = _plan(commands, strict=bool(flags.rows))
    for row in waiting:
        print(f"{row}: train_tf.py {subprocess.list2cmdline(commands[row])}", flush=True)
    if "--dry-run" in shared:
        return 0
    # Each in a process of its own, so that none holds on to another's memory.
    if failed := [row for row in waiting if _call(train_tf.__file__, commands[row])]:
        raise UserError(f"Training failed for {', '.join(failed)}. The same command takes it up again.")
    return _call(eval_tf.__file__, [word for word in table if word not in {str(flags.out / row) for row in left_out}])


def _commands(rows: dict[str, list[str]], seeds: list[int] | None, out: Path) -> dict[str, list[str]]:
    """By each run's folder in `out`. A seed goes through all the rows before the next begins."""
    from editcore.metrics.results import seed_folder

    if seeds:
        rows = {str(seed_folder(Path(row), n)): [*rows[row], f"--seed={n}"] for n in seeds for row in rows}
    return {name: [*command, "--run", str(out / name)] for name, command in rows.items()}


def _plan(commands: dict[str, list[str]], *, strict: bool) -> tuple[list[str], list[str]]:
    """The rows still to train, and those that the data does not allow. Any other mistake stops the whole sweep."""
    from editcore.training.command import plan

    waiting: list[str] = []
    left_out: list[str] = []
    for row, command in commands.items():
        flags = train_tf.parse_flags(command)
        try:
            config, _, run = plan(flags)
        except Unannotated as error:
            if strict or len(left_out) == len(commands) - 1:
                raise
            print(f"{row}: left out. {error}")
            left_out.append(row)
            continue
        step = run.step("latest") if run.checkpoint("latest").is_file() else 0
        ended = step and (run.export_is_current() if flags.export else run.evaluated(step))
        if ended and (flags.minutes or step >= (flags.steps or config.last_step)):
            print(f"{row}: finished.")
        else:
            waiting.append(row)
    return waiting, left_out


def _call(script: str, arguments: list[str]) -> int:
    """Ctrl-C and SIGTERM reach the script, which is waited for so that it can save."""
    with subprocess.Popen([sys.executable, script, *arguments]) as process:
        previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            return process.wait()
        except KeyboardInterrupt:
            process.terminate()
            process.wait()
            raise
        finally:
            signal.signal(signal.SIGTERM, previous)


def main() -> None:
    flags, shared = parse_flags()
    run_command(lambda: sweep(flags, shared))


if __name__ == "__main__":
    main()
