"""Pre-generation: jobs that fill the store with an area, and survive any interruption."""

from tgen.jobs.job import Failure, Job, State
from tgen.jobs.manager import Jobs

__all__ = ["Failure", "Job", "Jobs", "State"]
