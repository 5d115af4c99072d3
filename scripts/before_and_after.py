"""Draw the README's picture with the shipped remover: python scripts/before_and_after.py docs/removed.jpg"""

import sys
from pathlib import Path

import numpy as np
import skimage.data

import objrm
from data_prep.geometry import resize_area
from data_prep.images import Photo, write_photo

HEIGHT = 300

if __name__ == "__main__":
    remover = objrm.Remover.load()
    samples = {"person": np.dstack([skimage.data.camera()] * 3), "motorcycle": skimage.data.stereo_motorcycle()[0]}
    columns = [
        resize_area(
            np.vstack([photo, remover.remove(photo, name).image]), 2 * HEIGHT, HEIGHT * photo.shape[1] // len(photo)
        )
        for name, photo in samples.items()
    ]
    write_photo(Path(sys.argv[1]), Photo(np.hstack(columns)))
