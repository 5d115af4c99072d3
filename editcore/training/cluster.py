"""This process's place among the machines that `TF_CONFIG` lists. Nothing here imports TensorFlow."""

import os
from typing import Literal, NamedTuple

from pydantic import BaseModel, NonNegativeInt, ValidationError

from editbase.errors import UserError

Job = Literal["chief", "worker"]


class _Task(BaseModel):
    type: Job
    index: NonNegativeInt = 0


class _TfConfig(BaseModel):
    cluster: dict[Job, list[str]]
    task: _Task


class Worker(NamedTuple):
    """The chief has rank 0."""

    rank: int = 0
    world_size: int = 1

    @classmethod
    def find(cls) -> Worker:
        if (text := os.environ.get("TF_CONFIG", "").strip()) in ("", "{}"):
            return cls()
        try:
            config = _TfConfig.model_validate_json(text)
        except ValidationError as error:
            fault = error.errors()[0]
            raise UserError(f"Bad TF_CONFIG: {'.'.join(map(str, fault['loc'])) or text}: {fault['msg']}.") from error
        tasks = [(job, index) for job, hosts in sorted(config.cluster.items()) for index in range(len(hosts))]
        if (task := (config.task.type, config.task.index)) not in tasks:
            raise UserError(f"Bad TF_CONFIG: its cluster has no {config.task.type} {config.task.index}.")
        return cls(tasks.index(task), len(tasks))

    @property
    def is_chief(self) -> bool:
        return self.rank == 0
