"""Pre-generation: jobs that fill the store with an area, and survive any interruption."""

from tgen.world.jobs.job import Failure, Job, State
from tgen.world.jobs.jobs import Jobs

__all__ = ["Failure", "Job", "Jobs", "State"]
