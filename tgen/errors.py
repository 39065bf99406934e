"""The roots of the exception tree. Every message names the cause and the remedy."""


class TgenError(Exception):
    """Base of every error that tgen raises on purpose.

    Errors cross process boundaries, so each subclass must survive pickling.
    """


class InputError(TgenError, ValueError):
    """An argument, a request or a file that the user gave is wrong."""


class OutsideWorldError(InputError):
    """A chunk's coordinates lie outside its profile's world."""


class LimitError(InputError):
    """The work asked for is larger than a documented limit."""


class MissingExtraError(TgenError, ImportError):
    """A feature needs packages that the default install leaves out."""

    @classmethod
    def for_extra(cls, extra: str, feature: str) -> "MissingExtraError":
        return cls(
            f"{feature} needs the '{extra}' extra. "
            f'In a clone of tgen, run: pip install ".[{extra}]"'
        )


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


class MixedArithmeticError(StoreError):
    """A stored world was made on a device that rounds differently, so this one cannot add to it."""


class ClusterError(TgenError):
    """The cluster is out of reach, or a worker in it would make or keep other terrain."""
