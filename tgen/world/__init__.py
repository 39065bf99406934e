"""Worker processes, the store and jobs. `World` is the way in; a server uses `Service`."""

from tgen.world.errors import (
    BootError,
    BusyError,
    ClosedError,
    ClusterError,
    JobStateError,
    NotFoundError,
    StoreError,
    WorkerError,
)
from tgen.world.jobs import Failure, Job
from tgen.world.pool import Priority
from tgen.world.producer import Stats
from tgen.world.service import Service
from tgen.world.settings import Settings
from tgen.world.world import World

__all__ = [
    "BootError",
    "BusyError",
    "ClosedError",
    "ClusterError",
    "Failure",
    "Job",
    "JobStateError",
    "NotFoundError",
    "Priority",
    "Service",
    "Settings",
    "Stats",
    "StoreError",
    "WorkerError",
    "World",
]
