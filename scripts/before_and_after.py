"""Draw the README's pictures with the shipped models.

python scripts/before_and_after.py docs/removed.jpg
python scripts/before_and_after.py docs/translated.jpg zebra horses.webp    # a class, then its photo
"""

import sys
from pathlib import Path

import numpy as np
import skimage.data

import instamask
import objrm
from data_prep.geometry import resize_area
from data_prep.images import Photo, read_photo, write_photo

HEIGHT = 300

if __name__ == "__main__":
    if sys.argv[2:]:
        photos = {to: read_photo(Path(file)).pixels for to, file in zip(sys.argv[2::2], sys.argv[3::2], strict=True)}
        edits = [instamask.Translator.load(to=to).translate(photo, to).image for to, photo in photos.items()]
    else:
        photos = {"person": np.dstack([skimage.data.camera()] * 3), "motorcycle": skimage.data.stereo_motorcycle()[0]}
        edits = [objrm.Remover.load().remove(photo, name).image for name, photo in photos.items()]
    columns = [
        resize_area(np.vstack([photo, edit]), 2 * HEIGHT, HEIGHT * photo.shape[1] // len(photo))
        for photo, edit in zip(photos.values(), edits, strict=True)
    ]
    write_photo(Path(sys.argv[1]), Photo(np.hstack(columns)))
