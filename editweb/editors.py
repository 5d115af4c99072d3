"""The models behind the editor, each loaded when it is first needed."""

import threading
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property

import skimage.data

import instamask
import objrm
from editbase.errors import UserError, unknown
from editcore.inpaint.config import inpainter_weights
from editcore.run import Run
from instamask.config import TranslateConfig
from instamask.shipped import runs_by_class
from objrm.config import model_config


class Editors:
    """Hold `lock` while using a model. One piece of work at a time has all cores, and bounds the memory."""

    def __init__(self, runs: Sequence[str], inpainter: str | None) -> None:
        removers = [run for run in runs if Run(run).description()["config"]["task"] == "remove"]
        if len(removers) > 1:
            raise UserError(f"{' and '.join(removers)} are both removers: give --run one of them.")
        self._removal_run, self._inpainter = next(iter(removers), None), inpainter
        if (config := model_config(self._removal_run)).stages == 1:
            raise UserError(f"{self._removal_run} has a single-stage generator, which finds no objects to choose from.")
        inpainter_weights(inpainter)
        self.classes = list(dict.fromkeys([*config.classes, *model_config(None).classes]))
        self.targets = runs_by_class(Run(run) for run in runs if run not in removers)
        self.lock = threading.Lock()
        self._translators: dict[Run, instamask.Translator] = {}

    @cached_property
    def remover(self) -> objrm.Remover:
        return objrm.Remover.load(self._removal_run, inpainter=self._inpainter)

    def translator(self, to: str) -> instamask.Translator:
        if to not in self.targets:
            raise unknown("class", to, self.targets)
        if (run := self.targets[to]) not in self._translators:
            inpainter = self._inpainter if run.config(TranslateConfig).model == "objects" else None
            self._translators[run] = instamask.Translator.load(run.folder, inpainter=inpainter)
        return self._translators[run]

    def warm_up(self) -> None:
        """Trace the graphs before the user waits for them. What fails here is reported by the first request."""
        with suppress(UserError):
            with self.lock:
                scene = self.remover.look(skimage.data.astronaut())
            for step in (lambda: scene.at(220, 130), lambda: scene.after(scene.remove(scene.objects))):
                with self.lock:
                    step()
