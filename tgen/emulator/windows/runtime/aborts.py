"""`abort`, `exit`, failed assertions and their kin. Each becomes a fault that names its cause."""

import re
import struct

from tgen.emulator.faults import (
    FaultKind,
    GuestFault,
    guest_fault,
    heap_exhausted,
    printable,
    unsupplied,
)
from tgen.emulator.memory.regions import BadAddressError
from tgen.emulator.shims import U32, U64, Pointer, WideText, is_shim, shim
from tgen.emulator.view import MachineView
from tgen.emulator.windows.text import LONGEST_QUOTE, quote, read_text

_CPP_EXCEPTION_CODE = 0xE06D7363
_RECORD = struct.Struct("<I12xI4xII")
"""Of an EXCEPTION_RECORD: its code, its count of values, and the second and third value."""


@shim("tgen_heap_exhausted")
def _heap_exhausted(machine: MachineView, wanted: U64, heap_size: U32) -> None:
    raise heap_exhausted(wanted, heap_size)


@shim("tgen_invalid_free")
def _invalid_free(machine: MachineView, pointer: Pointer) -> None:
    raise guest_fault(
        FaultKind.INVALID_FREE,
        f"the guest freed or resized {pointer:#x}, which was freed before, "
        "never allocated, or overrun from the block below.",
        pointer,
    )


@shim("tgen_unsupported")
def _unsupported(machine: MachineView, what: bytes) -> None:
    raise unsupplied(f"needs {quote(what)}")


@shim("tgen_too_many")
def _too_many(machine: MachineView, limit: U32, what: bytes) -> None:
    raise guest_fault(FaultKind.HOST_LIMIT, f"the guest has more than {limit:,} {quote(what)}.")


@shim("tgen_invalid_argument")
def _invalid_argument(machine: MachineView, function: bytes) -> None:
    raise _aborted(f"gave {quote(function)} an invalid argument")


@shim("_invalid_parameter_noinfo", "_invalid_parameter_noinfo_noreturn", "_invoke_watson")
def _invalid_parameter(machine: MachineView) -> None:
    raise _aborted("failed one of its C runtime's checks")


@shim("abort")
def _abort(machine: MachineView) -> None:
    raise _aborted("called abort")


@shim("terminate", "?terminate@@YAXXZ")
def _terminate(machine: MachineView) -> None:
    raise _aborted("called std::terminate")


@shim("_purecall")
def _pure_call(machine: MachineView) -> None:
    raise _aborted("called a pure virtual function")


@shim("_amsg_exit")
def _runtime_error(machine: MachineView, code: int) -> None:
    raise _aborted(f"stopped with runtime error R{6000 + code}")


@shim("_assert")
def _assert(machine: MachineView, condition: bytes, file: bytes, line: U32) -> None:
    raise _aborted(f"failed the assertion {quote(condition)} on line {line}")


@shim("_wassert")
def _assert_wide(machine: MachineView, condition: WideText, file: WideText, line: U32) -> None:
    text = read_text(machine, condition, LONGEST_QUOTE, wide=True)
    _assert(machine, text.encode("latin-1"), b"", line)


# These never return, so it does not matter that the last is stdcall.
@shim("exit", "_exit", "ExitProcess")
def _exit(machine: MachineView, status: int) -> None:
    raise _ended(f"ended its process with status {status}")


@shim("TerminateProcess", convention="stdcall")
def _terminate_process(machine: MachineView, process: U32, status: U32) -> None:
    raise _aborted(f"terminated its process with status {status:#x}")


@shim("tgen_first_thread_ended")
def _first_thread_ended(machine: MachineView) -> None:
    raise _ended("ended its first thread")


@shim("tgen_thread_refused")
def _thread_refused(machine: MachineView) -> None:
    raise guest_fault(
        FaultKind.UNIMPLEMENTED_IMPORT,
        'the guest started a thread. To run each to its end at once, set threads = "at-once" in '
        "the profile. If the terrain does not need it, put the function under [stubs].",
    )


@shim("tgen_endless_wait")
def _endless_wait(machine: MachineView) -> None:
    raise unsupplied("needs to wait for another thread")


@shim("tgen_unhandled")
def _unhandled(machine: MachineView, record: Pointer) -> None:
    code, count, thrown, description = _RECORD.unpack(machine.read(record, _RECORD.size))
    if code != _CPP_EXCEPTION_CODE or count < 3:
        raise _aborted(f"raised the Windows exception {code:#010x}, and nothing handled it")
    detail = f"the guest threw {_describe(machine, thrown, description)}, and nothing caught it."
    raise guest_fault(FaultKind.CPP_EXCEPTION, detail)


@shim("tgen_mingw_throw")
def _mingw_throw(machine: MachineView, kind: bytes, text: bytes) -> None:
    what = quote(kind) if kind.startswith(b"std::") else f"the type {quote(kind)}"
    raise guest_fault(
        FaultKind.CPP_EXCEPTION,
        f"the guest threw {what}{f' ({quote(text)})' if text else ''}. For MinGW's code to catch "
        "it, list libstdc++-6.dll and the DLLs that it needs under [[library]].",
    )


def _describe(machine: MachineView, thrown: int, description: int) -> str:
    """The type of a Visual C++ exception, with its text if it is a std::exception."""
    try:
        types = machine.read_u32(description + 12)
        # The thrown type, then its bases. Each entry points to a type_info with the name at 8.
        entries = range(types + 4, types + 4 + 4 * min(machine.read_u32(types), 16), 4)
        descriptors = (machine.read_u32(machine.read_u32(entry) + 4) for entry in entries)
        names = [_type_name(read_text(machine, at + 8, LONGEST_QUOTE)) for at in descriptors]
        what = names[0]
        if "std::exception" in names and (text := machine.read_u32(thrown + 4)):
            what += f" ({read_text(machine, text, LONGEST_QUOTE)})"
    except (BadAddressError, IndexError):
        return "an exception"
    return printable(what)


def _type_name(decorated: str) -> str:
    """`.?AVbad_alloc@std@@` is std::bad_alloc. Templates and built-in types stay as they are."""
    plain = re.fullmatch(r"\.\?A[UV](\w+(?:@\w+)*)@@", decorated)
    return "::".join(reversed(plain[1].split("@"))) if plain else f"the type {decorated}"


def _aborted(how: str) -> GuestFault:
    return guest_fault(FaultKind.ABORT, f"the guest {how}.")


def _ended(how: str) -> GuestFault:
    remedy = "Call a function that returns, or make this one return with a [[patch]]."
    return guest_fault(FaultKind.EXIT, f"the guest {how}. {remedy}")


SHIMS = tuple(filter(is_shim, globals().values()))
