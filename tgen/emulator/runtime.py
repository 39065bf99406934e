"""The host's half of the C runtime: text, and the ways a guest gives up.

Everything else is guest code, in binaries/runtime/.
"""

import logging
import re

from tgen.emulator.faults import FaultKind, GuestFault, guest_fault, unsupplied
from tgen.emulator.memory import BadAddressError
from tgen.emulator.printf import format_text, read_text
from tgen.emulator.shims import U32, U64, Pointer, is_shim, shim
from tgen.emulator.view import MachineView
from tgen.limits import MIB

_LIBRARIES = re.compile(
    r"(msvcrtd?|msvc[rp]\d+d?|vcruntime\d+d?|ucrtbased?|api-ms-win-(crt|core)-.+|libstdc\+\+-6"
    r"|kernel32|kernelbase|winmm)(\.dll)?",
    re.IGNORECASE,
)
_CPP_EXCEPTION_CODE = 0xE06D7363
_LONGEST_QUOTE = 260

console = logging.getLogger("tgen.guest")


def answers_to(library: str) -> bool:
    """Whether imports from this DLL may bind to the runtime's exports."""
    return _LIBRARIES.fullmatch(library) is not None


@shim("tgen_format")
def _format(
    machine: MachineView, to: Pointer, room: U32, template: bytes, values: Pointer, exponent: int
) -> int:
    text = format_text(machine, template, values, exponent)
    machine.write(to, text[:room])
    return len(text)


@shim("tgen_print")
def _print(machine: MachineView, template: bytes, values: Pointer, exponent: int) -> int:
    text = format_text(machine, template, values, exponent)
    console.debug("%s", _printable(text.decode("latin-1").rstrip()))
    return len(text)


@shim("tgen_heap_exhausted")
def _heap_exhausted(machine: MachineView, wanted: U64, heap_size: U32) -> None:
    raise guest_fault(
        FaultKind.HEAP_EXHAUSTED,
        f"the guest asked for {wanted:,} bytes, and its {heap_size / MIB:g} MiB "
        "heap has no room for them. Give it a larger heap (a profile's memory.heap_mib), "
        "unless that size is absurd.",
    )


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
    raise unsupplied(f"needs {_quote(what)}")


@shim("tgen_invalid_argument")
def _invalid_argument(machine: MachineView, function: bytes) -> None:
    raise _aborted(f"gave {_quote(function)} an invalid argument")


@shim("_invalid_parameter_noinfo", "_invalid_parameter_noinfo_noreturn", "_invoke_watson")
def _invalid_parameter(machine: MachineView) -> None:
    raise _aborted("failed one of its C runtime's checks")


@shim("abort")
def _abort(machine: MachineView) -> None:
    raise _aborted("called abort")


@shim("terminate", "?terminate@@YAXXZ", "_ZSt9terminatev")
def _terminate(machine: MachineView) -> None:
    raise _aborted("called std::terminate")


@shim("_purecall", "__cxa_pure_virtual")
def _pure_call(machine: MachineView) -> None:
    raise _aborted("called a pure virtual function")


@shim("_amsg_exit")
def _runtime_error(machine: MachineView, code: int) -> None:
    raise _aborted(f"stopped with runtime error R{6000 + code}")


@shim("_assert")
def _assert(machine: MachineView, condition: bytes, file: bytes, line: U32) -> None:
    raise _aborted(f"failed the assertion {_quote(condition)} on line {line}")


@shim("_wassert")
def _assert_wide(machine: MachineView, condition: Pointer, file: Pointer, line: U32) -> None:
    text = read_text(machine, condition, _LONGEST_QUOTE, wide=True)
    _assert(machine, text.encode("latin-1"), b"", line)


# These never return, so it does not matter that the last is stdcall.
@shim("exit", "_exit", "ExitProcess")
def _exit(machine: MachineView, status: int) -> None:
    detail = f"the guest ended its process with status {status}."
    raise guest_fault(FaultKind.EXIT, f"{detail} Call a function that returns, or patch it to.")


@shim("RaiseException", convention="stdcall")
def _raise(machine: MachineView, code: U32, flags: U32, count: U32, values: Pointer) -> None:
    if code == _CPP_EXCEPTION_CODE and count >= 3:  # a throw, in a statically linked runtime
        _throw(machine, machine.read_u32(values + 4), machine.read_u32(values + 8))
    raise _aborted(f"raised the Windows exception {code:#010x}")


@shim("_CxxThrowException", convention="stdcall")
def _throw(machine: MachineView, thrown: Pointer, throw_info: Pointer) -> None:
    try:
        types = machine.read_u32(throw_info + 12)
        # The thrown type, then its bases. Each entry points to a type_info with the name at 8.
        entries = range(types + 4, types + 4 + 4 * min(machine.read_u32(types), 16), 4)
        descriptors = (machine.read_u32(machine.read_u32(entry) + 4) for entry in entries)
        names = [_type_name(read_text(machine, at + 8, _LONGEST_QUOTE)) for at in descriptors]
        what = names[0]
        if "std::exception" in names and (text := machine.read_u32(thrown + 4)):
            what += f" ({read_text(machine, text, _LONGEST_QUOTE)})"
    except (BadAddressError, IndexError):
        what = "an exception"
    raise _thrown(what)


@shim("__cxa_throw")
def _throw_mingw(machine: MachineView, thrown: Pointer, type_info: Pointer) -> None:
    raise _thrown(f"the type {read_text(machine, machine.read_u32(type_info + 4), _LONGEST_QUOTE)}")


@shim("?_Xlength_error@std@@YAXPBD@Z", "_ZSt20__throw_length_errorPKc")
def _throw_length_error(machine: MachineView, text: bytes) -> None:
    raise _thrown(f"std::length_error ({_quote(text)})")


@shim("?_Xout_of_range@std@@YAXPBD@Z", "_ZSt24__throw_out_of_range_fmtPKcz")
def _throw_out_of_range(machine: MachineView, text: bytes) -> None:
    raise _thrown(f"std::out_of_range ({_quote(text)})")


@shim("?_Xbad_alloc@std@@YAXXZ", "_ZSt17__throw_bad_allocv")
def _throw_bad_alloc(machine: MachineView) -> None:
    raise _thrown("std::bad_alloc")


def _type_name(decorated: str) -> str:
    """`.?AVbad_alloc@std@@` is std::bad_alloc. Templates and built-in types stay as they are."""
    plain = re.fullmatch(r"\.\?A[UV](\w+(?:@\w+)*)@@", decorated)
    return "::".join(reversed(plain[1].split("@"))) if plain else f"the type {decorated}"


def _aborted(how: str) -> GuestFault:
    return guest_fault(FaultKind.ABORT, f"the guest {how}.")


def _thrown(what: str) -> GuestFault:
    detail = f"the guest threw {_printable(what)}, and tgen does not unwind to handlers."
    return guest_fault(FaultKind.CPP_EXCEPTION, detail)


def _quote(text: bytes) -> str:
    return _printable(text[:_LONGEST_QUOTE].decode("latin-1"))


def _printable(text: str) -> str:
    """A guest's text must not drive the terminal or forge a log line."""
    return re.sub(r"[^ -~]", "?", text)


# In this file's order, which decides their addresses in the gate.
RUNTIME_SHIMS = tuple(filter(is_shim, globals().values()))
