"""Several datasets as one."""

from collections.abc import Sequence
from dataclasses import replace

from data_prep.classes import spelled_as
from data_prep.records import Dataset


def merge_datasets(datasets: Sequence[Dataset]) -> Dataset:
    """A class keeps its first spelling. Each photo is `unannotated` for the classes that its own dataset lacks."""
    classes: list[str] = []
    for dataset in datasets:
        classes += [name for name in dataset.classes if not spelled_as(name, classes)]
    records = []
    for dataset in datasets:
        names = {name: spelled_as(name, classes) or name for name in dataset.classes}
        unannotated = frozenset(classes).difference(names.values())
        for record in dataset.records:
            labels = frozenset(names[name] for name in record.labels)
            instances = tuple(replace(instance, name=names[instance.name]) for instance in record.instances)
            records.append(replace(record, labels=labels, instances=instances, unannotated=unannotated))
    return replace(datasets[0], classes=tuple(classes), records=tuple(records))


def without_val_of(dataset: Dataset, other: Dataset) -> Dataset:
    """Less the train photos that have the file name of one of `other`'s val or test photos."""
    names = {record.path.name for record in other.records if record.split != "train"}
    return replace(dataset, records=tuple(r for r in dataset.records if r.split != "train" or r.path.name not in names))
