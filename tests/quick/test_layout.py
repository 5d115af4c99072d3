"""Imports point one way."""

import ast
from pathlib import Path

ROOT = Path(__file__).parents[2]
LAYERS = [
    ("train_tf", "eval_tf", "sweep_tf"),
    ("editweb",),
    ("objrm",),
    ("instamask",),
    ("editcore.segment",),
    ("editcore.inpaint",),
    ("editcore.training",),
    ("editcore.serving",),
    ("editcore.metrics",),
    ("editcore.nn",),
    ("editcore.imageops",),
    ("editcore.run",),
    ("editcore.checkpoint",),
    ("editcore.config",),
    ("data_prep",),
    ("editbase",),
]
"""A module may import from its own row, and from those below."""
PACKAGES = {name.partition(".")[0] for row in LAYERS for name in row}


def depth(module):
    return next(depth for depth, row in enumerate(LAYERS) for name in row if f"{module}.".startswith(f"{name}."))


def imports():
    """Pairs of our modules, wherever in the first the import of the second stands."""
    for file in (*ROOT.glob("*_tf.py"), *(file for package in PACKAGES for file in (ROOT / package).rglob("*.py"))):
        module = ".".join(file.relative_to(ROOT).with_suffix("").parts)
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                names = (prefix + alias.name for alias in node.names)
                yield from ((module, name) for name in names if name.partition(".")[0] in PACKAGES)


def test_imports_point_down():
    assert len(pairs := list(imports())) > 100
    assert [(module, imported) for module, imported in pairs if depth(imported) < depth(module)] == []


def test_the_editors_do_not_import_each_other():
    packages = {tuple(name.partition(".")[0] for name in pair) for pair in imports()}
    assert not packages & {("objrm", "instamask"), ("instamask", "objrm")}
