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
