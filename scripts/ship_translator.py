"""Copy what editing needs of a translation run into the package: python scripts/ship_translator.py RUN [CHECKPOINT]"""

import json
import sys
from pathlib import Path

import numpy as np
from safetensors.numpy import save

import instamask.shipped
from editcore.checkpoint import load_arrays, read_metadata
from editcore.run import Run
from instamask.config import TranslateConfig

PREFIX = "generators_average."

if __name__ == "__main__":
    run = Run(sys.argv[1])
    weights, description = run.trained(sys.argv[2] if sys.argv[2:] else "best"), run.description()
    shipped = Run(Path(instamask.shipped.__file__).with_name("-".join(run.config(TranslateConfig).classes)))
    shipped.checkpoint("best").parent.mkdir(parents=True, exist_ok=True)
    arrays = {PREFIX + name: array.astype(np.float16) for name, array in load_arrays(weights, PREFIX).items()}
    shipped.checkpoint("best").write_bytes(save(arrays, {"step": read_metadata(weights)["step"]}))
    (config := description["config"])["finder"] = "coco"  # which needs no file of the run's
    config |= {"data": Path(config["data"]).name, "more_data": [Path(path).name for path in config["more_data"]]}
    shipped.config_file.write_text(json.dumps(description, indent=2) + "\n")
