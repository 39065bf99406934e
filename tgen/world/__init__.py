"""The faces for code that blocks: `World` is the way in, and a server uses `Service`."""

from tgen.errors import (
    BootError,
    BusyError,
    ClosedError,
    ClusterError,
    JobStateError,
    NotFoundError,
    StoreError,
    WorkerError,
)
from tgen.jobs import Failure, Job
from tgen.search import Hit, Miss
from tgen.settings import Settings
from tgen.sources.backend import Stats
from tgen.workers.urgency import Priority
from tgen.world.service import Service
from tgen.world.world import World

__all__ = [
    "BootError",
    "BusyError",
    "ClosedError",
    "ClusterError",
    "Failure",
    "Hit",
    "Job",
    "JobStateError",
    "Miss",
    "NotFoundError",
    "Priority",
    "Service",
    "Settings",
    "Stats",
    "StoreError",
    "WorkerError",
    "World",
]
