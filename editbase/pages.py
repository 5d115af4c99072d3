"""Web pages that are one file each, and need no network."""

import base64
import io
from typing import Any

import jinja2
import numpy as np
from PIL import Image


def render(package: str, template: str, **values: Any) -> str:
    """Every value stays text."""
    templates = jinja2.Environment(loader=jinja2.PackageLoader(package, "."), autoescape=True)
    return templates.get_template(template).render(values)


def data_url(image: np.ndarray | bytes, kind: str = "jpeg") -> str:
    """Of pixels, or of a file of this `kind`."""
    if isinstance(image, np.ndarray):
        Image.fromarray(image).save(file := io.BytesIO(), kind, quality=92)
        image = file.getvalue()
    return f"data:image/{kind};base64,{base64.b64encode(image).decode()}"
