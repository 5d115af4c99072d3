"""Edit photos in the browser."""

import argparse
from pathlib import Path

from editbase.cli import Parser, count, run_command
from editcore.serving.flags import add_inpainter_flag


def parse_flags() -> argparse.Namespace:
    parser = Parser(prog="sceneedit-web", description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, metavar="DIR", help="without it, drop or paste photos")
    parser.add_argument("--out", type=Path, help="where edits are saved (default: DIR/edited, or edited)")
    runs = "a remover in place of the shipped one, and further translators"
    parser.add_argument("--run", nargs="+", action="extend", default=[], help=runs)
    add_inpainter_flag(parser)
    parser.add_argument("--port", type=count, default=0, metavar="N", help="default: any free one")
    parser.add_argument("--no-browser", action="store_true", help="only print the address")
    flags = parser.parse_args()
    if flags.port > 65535:
        parser.error("--port is at most 65535")
    return flags


def main() -> None:
    flags = parse_flags()
    from editweb.server import serve

    run_command(lambda: serve(flags))


if __name__ == "__main__":
    main()
