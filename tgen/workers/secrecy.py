"""Keeping the operator's secrets from a process that runs guests."""

import ctypes
import os
import re
import struct
import sys

# A list of what may pass, since a secret can have any name.
_NEEDED = re.compile(
    r"""
    PATH | HOME | TZ | LANG | LC_[A-Z]+ | TMPDIR | TE?MP | XDG_(CACHE|DATA)_HOME
    | SYSTEM(ROOT|DRIVE) | WINDIR | USERPROFILE | HOME(DRIVE|PATH) | (LOCAL)?APPDATA
    | PROCESSOR_[A-Z0-9]+ | NUMBER_OF_PROCESSORS | WINE[A-Z]+ | QEMU_(CPU|LD_PREFIX)
    | PYTHON(HOME|PATH|SAFEPATH|USERBASE|NOUSERSITE|PLATLIBDIR|UTF8|IOENCODING|HASHSEED|WARNINGS
        |DONTWRITEBYTECODE|PYCACHEPREFIX|UNBUFFERED|FAULTHANDLER)
    | __PYVENV_LAUNCHER__ | CONDA_(PREFIX|DLL_SEARCH_MODIFICATION_ENABLE)
    | LD_(LIBRARY_PATH|PRELOAD) | DYLD_(FALLBACK_)?(LIBRARY|FRAMEWORK)_PATH
    | MALLOC_[A-Z_]+ | GLIBC_TUNABLES | NPY_(DIS|EN)ABLE_CPU_FEATURES | OPENBLAS_CORETYPE
    | ORT_DISABLE_TELEMETRY | TGEN_UNPACKED
    """,
    re.VERBOSE,
)

_PR_SET_NO_NEW_PRIVS = 38
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_MAKE_BLOCK_DEVICE, _MOVE_BETWEEN_FOLDERS = 1 << 11, 1 << 13
_PATH_BENEATH = 1


def needed_variables() -> dict[str, str]:
    """What Python, the system's libraries and the cache's folder depend on."""
    return {name: value for name, value in os.environ.items() if _NEEDED.fullmatch(name)}


def shut_out_other_processes() -> None:
    """Give up reading other processes' memory and /proc/PID/environ, the parent's among them.

    Linux denies both within any Landlock domain, so this enters one that forbids next to nothing
    else. It does nothing without Landlock, and does not hold for root. Call it before starting a
    thread.
    """
    if sys.platform != "linux":
        return
    libc = ctypes.CDLL(None)

    def call(*arguments: int | bytes) -> int:
        return int(
            libc.syscall(*(a if isinstance(a, bytes) else ctypes.c_long(a) for a in arguments))
        )

    handled = struct.pack("=Q", _MAKE_BLOCK_DEVICE | _MOVE_BETWEEN_FOLDERS)
    if (ruleset := call(_CREATE_RULESET, handled, len(handled), 0)) < 0:
        return
    root = os.open("/", os.O_PATH)
    # A domain forbids moving files unless a rule allows it.
    call(_ADD_RULE, ruleset, _PATH_BENEATH, struct.pack("=Qi", _MOVE_BETWEEN_FOLDERS, root), 0)
    libc.prctl(_PR_SET_NO_NEW_PRIVS, *map(ctypes.c_long, (1, 0, 0, 0)))
    call(_RESTRICT_SELF, ruleset, 0)
    os.close(root)
    os.close(ruleset)
