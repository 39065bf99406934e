"""What can go wrong with a model."""

from tgen.errors import InputError


class ModelError(InputError):
    """A model file cannot be read, or does not map heights to a seamless height change."""


class DeviceError(InputError):
    """The device that was asked for is not there, or does not work."""
