"""The host's half of the C runtime: the ways in which a guest gives up.

Everything that returns to the guest is guest code, in binaries/runtime/.
"""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from tgen.emulator.faults import BadAddressError, FaultKind, GuestFault
from tgen.emulator.shims import I64, U32, Pointer, shim
from tgen.limits import MIB

if TYPE_CHECKING:
    from tgen.emulator.machine import Machine

_LIBRARIES = re.compile(
    r"(msvcrtd?|crtdll|msvc[rp]\d+d?(_\w+)?|vcruntime\d+d?(_\w+)?|ucrtbased?|api-ms-win-(crt|core)-.+"
    r"|kernel32|kernelbase|winmm|libstdc\+\+-6|runtime)(\.dll)?",
    re.IGNORECASE,
)


def answers_to(library: str) -> bool:
    """Whether imports from this DLL may bind to the runtime's exports."""
    return _LIBRARIES.fullmatch(library) is not None


@shim("tgen_heap_exhausted")
def heap_exhausted(machine: Machine, wanted: I64, heap_size: U32) -> None:
    raise GuestFault(
        FaultKind.HEAP_EXHAUSTED,
        f"heap exhausted: no room for {wanted % 2**64:,} bytes "
        f"in a heap of {heap_size / MIB:g} MiB. If that size is sound, give the guest a larger heap",
    )


@shim("tgen_invalid_free")
def invalid_free(machine: Machine, pointer: Pointer) -> None:
    raise GuestFault(
        FaultKind.INVALID_FREE,
        f"invalid free: {pointer:#010x} is not a live heap block "
        "(freed twice, never allocated, or overwritten from the block below)",
    )


@shim("tgen_invalid_argument")
def invalid_argument(machine: Machine, function: bytes) -> None:
    raise GuestFault(FaultKind.ABORT, f"abort: {_plain(function)} was given an invalid argument")


@shim("tgen_unsupported")
def unsupported(machine: Machine, what: bytes) -> None:
    raise GuestFault(
        FaultKind.UNIMPLEMENTED_IMPORT, f"unimplemented in the C runtime: {_plain(what)}"
    )


@shim("abort")
def abort(machine: Machine) -> None:
    raise GuestFault(FaultKind.ABORT, "abort: the guest called abort")


def _plain(text: bytes) -> str:
    """A guest's text, made short and safe for a terminal or a log line."""
    return re.sub(r"[^ -~]", "?", text[:200].decode("latin-1"))


RUNTIME_SHIMS = (heap_exhausted, invalid_free, invalid_argument, unsupported, abort)
