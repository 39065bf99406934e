"""Turning any exception into its cause and remedy."""

import errno
import sys

from tgen.errors import TgenError

_REMEDIES = {
    errno.ENOENT: "Check the path.",
    errno.ENOTDIR: "Check the path.",
    errno.ENAMETOOLONG: "Choose a shorter name.",
    errno.EISDIR: "Give the name of a file.",
    errno.EACCES: "Check its permissions, or choose another place.",
    errno.EPERM: "Check its permissions, or choose another place.",
    errno.EROFS: "Choose a place that can be written to.",
    errno.ENOSPC: "Free some space, or choose another disk.",
    errno.EFBIG: "Ask for less, or choose a place that allows larger files.",
    errno.EADDRINUSE: "Stop what is using it, or choose another with --port.",
    errno.EMFILE: "Raise the limit on open files, or use fewer --workers.",
}
if sys.platform == "win32":
    # It also stands for a file that is open in another program, or that is a folder.
    _REMEDIES[errno.EACCES] = (
        "Close any program that has it open, check its permissions, or choose another place."
    )


def explain(error: Exception) -> str:
    if isinstance(error, TgenError):
        # A guest's fault has a full report. Asking by name keeps the emulator out of start-up.
        report = getattr(error, "report", "")
        if report and str(error) in report:
            return f"Error: {report}"
        return f"Error: {error}\n\n{report}".rstrip()
    if isinstance(error, OSError):
        place = f"{error.filename}: " if error.filename else ""
        remedy = _REMEDIES.get(error.errno or 0, "")
        return f"Error: {place}{error.strerror or error}. {remedy}".rstrip()
    if isinstance(error, MemoryError):
        return "Error: out of memory. Ask for a smaller area, or use fewer --workers."
    return (
        f"Error: {type(error).__name__}: {error}\n"
        "This is a bug in tgen. Run again with TGEN_DEBUG=1 for a traceback to report."
    )
