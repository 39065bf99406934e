"""What can go wrong between a request and its chunk, other than the guest."""

from tgen.errors import InputError, TgenError


class NotFoundError(InputError):
    """No profile, post-processor, job or stored world has that name."""


class JobStateError(InputError):
    """A job cannot do that in its present state."""


class BusyError(TgenError):
    """Too many requests are waiting already. The same request may succeed later."""


class ClosedError(TgenError):
    """The service closed before the work was done."""

    def __init__(self, message: str = "tgen is shutting down. Ask again once it is open.") -> None:
        super().__init__(message)


class WorkerError(TgenError):
    """A worker process kept dying, or failed in a way that is not the guest's doing."""


class BootError(TgenError):
    """A job cannot go on, because its generator fails before the first chunk."""


class StoreError(TgenError):
    """The store or the job list is full, read-only or out of reach."""


class ClusterError(TgenError):
    """The cluster is out of reach, or a worker in it would make or keep other terrain."""
