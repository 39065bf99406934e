"""The files that a command reads, and so must not overwrite."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from typer import Context

    from tgen.world import Service

_FILE_OPTIONS = ("chunk_list", "blocks")


def inputs_of(context: "Context", service: "Service") -> list[Path]:
    """Those that its options name, its models, and its profiles with their binaries and data."""
    files = [Path(given) for name in _FILE_OPTIONS if (given := context.params.get(name))]
    files += service.backend.model_files.values()
    for profile in service.profiles.values():
        files += profile.toml_files
        files += (each.path for each in profile.files)
    return files
