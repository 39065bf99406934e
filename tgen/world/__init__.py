"""The blocking Python interface: `World` for one world, and `Service` for a server of many."""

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
    "Service",
    "Settings",
    "Stats",
    "StoreError",
    "WorkerError",
    "World",
]
