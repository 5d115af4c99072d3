"""The remover's settings, and its two presets. Nothing here imports TensorFlow."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt, model_validator

from data_prep.check import require_photos
from data_prep.classes import chosen_classes, meant_by, spelled_as
from data_prep.demo import DEMO
from data_prep.geometry import largest_cover
from data_prep.images import list_images
from data_prep.readers import read_dataset
from data_prep.records import NO_CLASS, Dataset, Record, hold_out
from editbase.errors import UserError, unknown
from editbase.files import folder_name
from editcore.checkpoint import read_metadata
from editcore.config import Adam, MergedDataConfig, Settings, Share
from editcore.run import Run
from editcore.segment.classes.config import SHIPPED_CLASSES, Search
from editcore.segment.coseg import GROUP
from editcore.segment.sources import CoarseGrabCutMasks, FromAnnotations, HumanMasks

_PAPER_ADAM = Adam(rate=1e-4, beta2=0.999, hold=0.8)
_EPOCH = 1570
_FROM_MASKS = {
    **{"prior": "none", "size": 336, "width": 256, "dropout": 0.1, "by_class": 0.5, "average_decay": 0.99},
    **{"search.present": 0.1, "search.present_in_tile": 0.5, "search.sure": 0.7},
}


class LabelledConfig(MergedDataConfig):
    classes: tuple[str, ...] = ()
    """By default Pascal's 20 if the data has them all, and else all of the data's."""

    def completed(self, dataset: Dataset) -> Self:
        used = {name for record in dataset.records for name in record.labels}
        known = [name for name in dataset.classes if self.classes or name in used]
        return self.changed({"classes": chosen_classes(self.classes, known)})

    def photos(self, dataset: Dataset) -> list[Record]:
        return dataset.select("train")

    def split(self, dataset: Dataset) -> tuple[list[Record], list[Record]]:
        """The photos to train on, and those held out."""
        return hold_out(self.photos(dataset), self.held_out)

    def check(self, dataset: Dataset) -> None:
        train, held_out = self.split(dataset)
        require_photos(train + held_out)
        if not self.classes:
            raise UserError(f"No photo in {dataset.root} has a label.")
        counts = Counter(name for record in train for name in record.labels)
        if rare := [name for name in self.classes if not counts[name]]:
            raise UserError(
                f"Once {len(held_out)} are held out, no train photo in {dataset.root} shows {', '.join(rare)}: "
                "add photos, or name the other classes with --classes."
            )
        if everywhere := [name for name in self.classes if counts[name] == len(train)]:
            raise UserError(
                f"Every train photo in {dataset.root} shows {everywhere[0]}, so nothing tells it from its "
                f"surroundings: add photos without it, labelled {NO_CLASS!r}."
            )


def prior_photos(data: str, classes: Sequence[str]) -> list[tuple[str, list[Record]]]:
    """For each class, its name in the prior's dataset and the photos there in which it has masks."""
    dataset = read_dataset(data, masks=True)
    names = [spelled_as(name, dataset.classes) or name for name in classes]
    found = [(name, [record for record in dataset.records if record.has_masks(name)]) for name in names]
    if missing := [name for name, records in found if not records]:
        raise UserError(f"{data} has no masks of {', '.join(missing)}: use --prior boxes, or other --prior-data.")
    return found


class LossWeights(Settings):
    """Of Shetty's eq. 8 and 9, and of the CAM pseudo-labels, `class_maps`."""

    classifier: NonNegativeFloat = 0.15
    prior: NonNegativeFloat = 0.02
    size: NonNegativeFloat = 0.7
    class_maps: NonNegativeFloat = 1.0
    realism: NonNegativeFloat = 0.1
    l1: NonNegativeFloat = 4.0
    perceptual: NonNegativeFloat = 1.0
    style: NonNegativeFloat = 10.0
    variation: NonNegativeFloat = 0.1

    def total(self, terms: Mapping[str, Any]) -> Any:
        return sum(getattr(self, name) * term for name, term in terms.items())


class PseudoLabels(Settings):
    """How the classifier's class activation maps (CAMs) become the mask generator's pseudo-labels."""

    backdrop: NonNegativeFloat = 6.0
    """The background penalty: taken off the logits of patches that look like the photo's border."""
    centring: Share = 0.3
    """The share of a photo's mean score that is taken off each of its patches."""
    spreading: NonNegativeInt = 4
    """Steps of propagating the CAMs by feature affinity."""
    sure: Share = 0.65
    unsure: Share = 0.35
    """Thresholds on a CAM, as shares of its peak: foreground above `sure`, background below `unsure`, else ignored."""
    own_share: Share = 0.6
    own_from: NonNegativeInt = 400
    """Self-training: from this step, the EMA mask generator's masks make up `own_share` of the CAMs."""


class InpainterConfig(Settings):
    network: Literal["shipped", "paper"] = "shipped"
    training: Literal["fixed", "alternating", "first"] = "fixed"
    """`first` trains it on random boxes for half the schedule, and then leaves it fixed (table 5)."""
    turn: PositiveInt = 10
    """When alternating, the steps that each side gets in a row."""
    size: int = Field(default=128, ge=32, multiple_of=32)
    """At which it fills holes in training."""
    width: PositiveInt = 64
    """Of the `paper` network, and of the single-stage generator."""
    buffer: bool = True
    """Also reconstruct holes shaped like the previous batch's masks (table 4)."""
    critic: Literal["local", "global"] = "local"
    """Whether each cell is labelled real or fake, or each photo (table 4)."""
    critic_width: PositiveInt = 32
    gradient_penalty: NonNegativeFloat = 0.0
    optimizer: Adam = Adam(rate=1e-4)
    critic_optimizer: Adam = Adam(rate=3e-4)


class RemoveConfig(LabelledConfig):
    PATHS: ClassVar = (*LabelledConfig.PATHS, "prior_data", "start_from")

    task: Literal["remove"] = "remove"
    supervision: Literal["labels", "grabcut", "full"] = "labels"
    """With Deep GrabCut's masks of the boxes, or with human masks, the mask generator learns from those alone."""
    batch_size: PositiveInt = 16
    schedule_steps: PositiveInt = 1000
    size_filter: float = Field(default=1.0, gt=0, le=1)
    """Below 1, photos in which one class's boxes cover this share are left out. Labels alone read no other box."""
    by_class: Share = 0.7
    """The share of samples for which a class is drawn first, or no class, and then a photo."""
    start_from: str = ""
    """A removal run of the same classes, whose mask generator and classifier this one starts from.
    Where both have the paper's in-painter, it takes that and the critics too."""
    pretraining: NonNegativeInt = 0
    """Steps at the start in which only the classifier and an alternating in-painter learn, on random boxes."""

    stages: int = Field(default=2, ge=1, le=2)
    """1 is the single generator of figure 1b, which redraws the whole photo."""
    backbone: Literal["dino", "vgg"] = "dino"
    dino_block: int = Field(default=12, ge=1, le=12)
    size: int = Field(default=224, ge=28)
    width: int = Field(default=128, ge=4, multiple_of=4)
    dropout: float = Field(default=0.3, ge=0, lt=1)
    """Channel dropout on the backbone's features."""
    edit: Literal["features", "pixels"] = "features"
    """Where the classifier sees a mask applied. `pixels` is eq. 1, and takes the backbone a pass forward and back."""
    classifier_holes: NonNegativeFloat = 0.3
    """How much a photo with random holes counts in the classifier's loss, beside a whole one."""
    classifier_l2: NonNegativeFloat = 0.0

    prior: Literal["none", "boxes", "pascal"] = "boxes"
    prior_data: str = ""
    prior_count: NonNegativeInt = 0
    """Masks a class; 0 means all."""
    prior_width: PositiveInt = 16
    critic_start: Literal["he", "normal"] = "he"
    """From the paper's small `normal` weights, the shape critic takes hundreds of steps to start learning."""
    critic_steps: PositiveInt = 1
    """The critics' steps for each of their generator's."""

    loss: LossWeights = LossWeights()
    class_maps: PseudoLabels = PseudoLabels()
    inpainter: InpainterConfig = InpainterConfig()
    search: Search = Search()
    average_decay: float = Field(default=0.95, ge=0, lt=1)
    optimizer: Adam = Adam(rate=2e-3, beta1=0.9, weight_decay=0.1, warmup=50, floor=0.02)
    classifier_optimizer: Adam = Adam(rate=3e-3, beta1=0.9, weight_decay=0.5, floor=0.02)
    prior_optimizer: Adam = Adam(rate=2e-3)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        patch = 14 if self.backbone == "dino" else 16
        if self.size % patch or self.search.size % patch:
            raise ValueError(f"size and search.size must be multiples of {patch} for {self.backbone}")
        if self.backbone == "vgg" and (self.loss.class_maps or self.edit == "features"):
            raise ValueError("backbone=vgg needs loss.class_maps=0 and edit=pixels")
        if self.inpainter.network == "paper" and self.inpainter.training == "fixed":
            raise ValueError("the paper's in-painter has no weights to start from, so it cannot be fixed")
        if self.supervision != "labels" and (self.backbone == "vgg" or self.needs_pixels or self.prior != "none"):
            raise ValueError(f"--supervision {self.supervision} goes with the fast preset's networks, and no prior")
        if self.prior == "pascal" and not self.prior_data:
            raise ValueError("--prior pascal needs --prior-data")
        if self.prior != "pascal" and self.prior_count:
            raise ValueError("--prior-count goes with --prior pascal")
        return self

    @property
    def run_name(self) -> str:
        subject = "-".join(self.classes) if len(self.classes) <= 3 else Path(self.data).stem
        taught = f"{self.prior}{self.prior_count or ''}" if self.supervision == "labels" else self.supervision
        parts = ["demo" if self.data == DEMO else subject, taught]
        return folder_name("-".join([self.task, *parts, *[self.preset] * (self.preset != "fast")]))

    @property
    def needs_masks(self) -> bool:
        return self.supervision == "full"

    @property
    def mask_source(self) -> FromAnnotations:
        return HumanMasks() if self.needs_masks else CoarseGrabCutMasks()

    def implied(self, changes: Mapping[str, Any]) -> dict[str, Any]:
        """A schedule that is too short for a turn of each generator is shared between them."""
        implied = dict(_FROM_MASKS) if changes.get("supervision", "labels") != "labels" else {}
        if (steps := str(changes.get("schedule_steps"))).isdecimal() and 2 <= int(steps) < 2 * self.inpainter.turn:
            implied["inpainter.turn"] = int(steps) // 2
        return implied

    @property
    def needs_pixels(self) -> bool:
        """Whether a step looks at photos, or only at their cached features."""
        return self.stages == 1 or self.edit == "pixels" or self.inpainter.training != "fixed"

    def check_inpainter(self, inpainter: object) -> None:
        if inpainter and self.stages == 1:
            raise UserError("A single-stage run fills no holes, so it takes no in-painter.")

    def paints(self, step: int) -> bool:
        """Whether it is the in-painter's turn."""
        if self.inpainter.training == "alternating":
            return step < self.pretraining or (step - self.pretraining) // self.inpainter.turn % 2 == 1
        return self.inpainter.training == "first" and step < self.schedule_steps // 2

    def removes(self, step: int) -> bool:
        """Whether it is the turn of the mask generator, or of the single stage."""
        return step >= self.pretraining and (self.stages == 1 or not self.paints(step))

    def classifies(self, step: int) -> bool:
        return step < self.pretraining or self.removes(step)

    def generates(self, step: int) -> bool:
        """Whether the generator whose turn it is learns at this step, beside its critics."""
        return (step + 1) % self.critic_steps == 0

    def generator_due(self, step: int) -> bool:
        return self.removes(step) and self.generates(step)

    def inpainter_due(self, step: int) -> bool:
        return self.paints(step) and self.generates(step)

    def has_painted(self, steps: int) -> bool:
        """Whether the in-painter has learned at any of the first `steps`."""
        return any(map(self.inpainter_due, range(steps)))

    def photos(self, dataset: Dataset) -> list[Record]:
        return [r for r in dataset.select("train") if self.size_filter == 1 or largest_cover(r) < self.size_filter]

    def check(self, dataset: Dataset) -> None:
        super().check(dataset)
        for name in self.classes if self.supervision != "labels" else ():
            self.mask_source.usable([record for record in self.split(dataset)[0] if name in record.labels], name)
        if self.prior == "pascal":
            prior_photos(self.prior_data, self.classes)
        if self.start_from and Run(self.start_from).config(RemoveConfig).classes != self.classes:
            raise UserError(f"{self.start_from} was trained on other classes, so this run cannot start from it.")


PRESETS = {
    "fast": RemoveConfig(),
    "paper": RemoveConfig(
        preset="paper",
        batch_size=32,
        schedule_steps=248 * _EPOCH,
        evaluate_every=_EPOCH,
        size_filter=0.3,
        by_class=1,
        backbone="vgg",
        size=128,
        width=512,
        dropout=0,
        edit="pixels",
        classifier_holes=1,
        classifier_l2=0.01,
        prior_width=64,
        critic_start="normal",
        critic_steps=5,
        loss=LossWeights(classifier=1, prior=0.1, size=4, class_maps=0, realism=1, l1=150, style=120, variation=1),
        inpainter=InpainterConfig(
            network="paper",
            training="alternating",
            turn=_EPOCH,
            critic_width=64,
            gradient_penalty=10,
            optimizer=_PAPER_ADAM,
            critic_optimizer=_PAPER_ADAM,
        ),
        search=Search(
            size=128, present=0.3, present_in_tile=1, snapping=0, mask=0.3, hole=0.3, margin=0, island=0, rim=0
        ),
        average_decay=0,
        optimizer=_PAPER_ADAM,
        classifier_optimizer=_PAPER_ADAM,
        prior_optimizer=_PAPER_ADAM,
    ),
}
DEMO_CHANGES = {preset: {"schedule_steps": 400, "evaluate_every": 200} for preset in PRESETS}
DEMO_CHANGES["paper"]["inpainter.turn"] = 100


def model_config(run: str | Path | None) -> RemoveConfig:
    """A run's config or, for None, the shipped model's."""
    if run is not None:
        return Run(run).config(RemoveConfig)
    return RemoveConfig.model_validate_json(read_metadata(SHIPPED_CLASSES)["config"])


def require_classes(names: Iterable[str], config: RemoveConfig) -> None:
    """Each must be a class of the model, or else of the shipped one."""
    for name in names:
        if not meant_by(name, config.classes):
            known = {*config.classes, *(model_config(None).classes if config.stages == 2 else ())}
            if not meant_by(name, sorted(known)):
                raise UserError(
                    f"{unknown('class', name, known)} For another thing, point at it with --at, give a few photos of "
                    "it with --like, or train a remover on it with train_tf.py."
                )


def example_photos(folder: Path) -> list[Path]:
    """Those of `--like`. Cosegmentation gains nothing from more than a few dozen."""
    if len(photos := list_images(folder)) < 2:
        raise UserError(f"--like needs a folder of at least 2 photos, better 5, to see what they share: not {folder}.")
    return photos[:: -(-len(photos) // GROUP)]
