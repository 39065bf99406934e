"""What can go wrong in a guest, in words."""

import re
from contextlib import suppress
from enum import StrEnum

from tgen.emulator.cpu.architecture import IP, SP, AnyRegisters
from tgen.emulator.engines.protocol import Stop, Vector
from tgen.emulator.memory.regions import LOWEST_ADDRESS, BadAddressError, find_region
from tgen.emulator.view import MachineView
from tgen.errors import TgenError
from tgen.limits import MIB


class FaultKind(StrEnum):
    NULL_READ = "null read"
    NULL_WRITE = "null write"
    NULL_CALL = "null call"
    BAD_READ = "bad read"
    BAD_WRITE = "bad write"
    BAD_JUMP = "bad jump"
    STACK_OVERFLOW = "stack overflow"
    STACK_IMBALANCE = "stack imbalance"
    HEAP_EXHAUSTED = "heap exhausted"
    INVALID_FREE = "invalid free"
    UNIMPLEMENTED_IMPORT = "unimplemented import"
    BAD_HOST_CALL = "bad host call"
    HOST_LIMIT = "host limit"
    BAD_RESULT = "bad result"
    NO_SUCH_WORLD = "no such world"
    SYSTEM_CALL = "system call"
    LOCK_HELD = "lock held"
    CPP_EXCEPTION = "C++ exception"
    ABORT = "abort"
    EXIT = "exit"
    DIVIDE_ERROR = "divide error"
    BREAKPOINT = "breakpoint"
    INVALID_INSTRUCTION = "invalid instruction"
    CPU_EXCEPTION = "CPU exception"
    TIMEOUT = "time-out"


CPU_FAULTS = {
    *(FaultKind.NULL_READ, FaultKind.NULL_WRITE, FaultKind.NULL_CALL),
    *(FaultKind.BAD_READ, FaultKind.BAD_WRITE, FaultKind.BAD_JUMP, FaultKind.STACK_OVERFLOW),
    *(FaultKind.SYSTEM_CALL, FaultKind.DIVIDE_ERROR, FaultKind.BREAKPOINT),
    *(FaultKind.INVALID_INSTRUCTION, FaultKind.CPU_EXCEPTION),
}
"""Those that come from a CPU exception, where a replay under Unicorn may tell more."""


class GuestFault(TgenError):
    """The guest's code failed. Restore a snapshot, and the machine is sound again.

    `cause` holds no guest code or registers, so anyone may see it; `report` is the full story.
    """

    def __init__(self, kind: FaultKind, cause: str, address: int | None = None) -> None:
        super().__init__(kind, cause, address)
        self.kind = kind
        self.cause = cause
        self.address = address
        """What the guest reached for, in a memory fault."""
        self.refused = ""
        """The instruction, if a real CPU would have run it and the engine cannot."""
        self.registers: AnyRegisters | None = None
        self.host_calls: tuple[str, ...] = ()
        self.report, self.is_described = cause, False

    def __str__(self) -> str:
        return self.cause


def printable(text: str) -> str:
    """A guest's text must not drive the terminal or forge a log line."""
    return re.sub(r"[^ -~]", "?", text)


def guest_fault(kind: FaultKind, detail: str, address: int | None = None) -> GuestFault:
    return GuestFault(kind, f"{kind[0].upper()}{kind[1:]}: {detail}", address)


def unsupplied(
    use: str, address: int | None = None, *, is_data: bool = False, unlisted: str | None = None
) -> GuestFault:
    """`unlisted` is the DLL that would supply it, if it were loaded."""
    # A shim is code, so it cannot stand in for data.
    remedy = "Patch that code" if is_data else "Give it a shim or a patch"
    remedy += " ([[patch]] in a profile)" if is_data else " ([stubs] or [[patch]] in a profile)"
    if unlisted:
        remedy += f", or list {unlisted} under [[library]]"
    detail = f"the guest {use}, which tgen does not supply. {remedy}."
    return guest_fault(FaultKind.UNIMPLEMENTED_IMPORT, detail, address)


def heap_exhausted(wanted: int, heap_size: int) -> GuestFault:
    return guest_fault(
        FaultKind.HEAP_EXHAUSTED,
        f"the guest asked for {wanted:,} bytes, and its {heap_size / MIB:g} MiB "
        "heap has no room for them. Give it a larger heap (a profile's memory.heap_mib), "
        "unless that size is absurd.",
    )


def bad_result(detail: str) -> GuestFault:
    return GuestFault(FaultKind.BAD_RESULT, f"Bad result: {detail}")


def stack_imbalance(function: str, popped: int, expected: int) -> GuestFault:
    """`function` completes "the function ...", here and below."""
    detail = f"the function {function} removed {popped} bytes of arguments, not {expected}."
    return guest_fault(FaultKind.STACK_IMBALANCE, f"{detail} Check its convention and its args.")


def no_float_result(function: str) -> GuestFault:
    return guest_fault(
        FaultKind.BAD_RESULT,
        f"the function {function} left no floating-point number. "
        "Check its result type (returns), or give returns_in if it answers in xmm0.",
    )


def refusal(instruction: str, remedy: str) -> GuestFault:
    detail = f"the guest ran {instruction}, which this engine cannot compute exactly. {remedy}"
    fault = guest_fault(FaultKind.INVALID_INSTRUCTION, detail)
    fault.refused = instruction
    return fault


def time_out() -> GuestFault:
    return guest_fault(*_EXCEPTIONS[Vector.TIMEOUT])


def diagnose(machine: MachineView, stop: Stop, kept_empty: int | None = None) -> GuestFault:
    """Name the fault behind a stop. From `kept_empty` up to the stack, nothing is ever mapped."""
    if stop.vector == Vector.PAGE_FAULT:
        return _diagnose_page_fault(
            machine, stop, kept_empty or machine.stack.start - LOWEST_ADDRESS
        )
    if stop.refused:
        remedy = "Try another --engine, use a build for SSE4.2 or older, or patch that code."
        return refusal(stop.refused, remedy)
    vector, instruction = stop.vector, b""
    if vector != Vector.TIMEOUT:
        with suppress(BadAddressError):
            instruction = machine.read(stop.registers[IP], 2)
    if instruction == b"\xcd\x29":
        detail = "the guest called __fastfail after a failed safety check."
        return guest_fault(FaultKind.ABORT, detail)
    if instruction in (b"\xcd\x2e", b"\xcd\x80", b"\x0f\x34", b"\x0f\x05"):
        vector = Vector.SYSTEM_CALL
    other = (FaultKind.CPU_EXCEPTION, f"the guest raised exception {vector}.")
    return guest_fault(*_EXCEPTIONS.get(vector, other))


_EXCEPTIONS: dict[int, tuple[FaultKind, str]] = {
    Vector.DIVIDE: (FaultKind.DIVIDE_ERROR, "the guest divided by zero, or a quotient overflowed."),
    Vector.BREAKPOINT: (
        FaultKind.BREAKPOINT,
        "the guest ran an int3, which is often the padding between functions. Check the address.",
    ),
    Vector.INVALID_OPCODE: (
        FaultKind.INVALID_INSTRUCTION,
        "the guest ran bytes that are not code, or an instruction newer than SSE4.2.",
    ),
    Vector.PROTECTION: (
        FaultKind.INVALID_INSTRUCTION,
        "the guest ran a privileged instruction, or one with a misaligned operand.",
    ),
    Vector.SYSTEM_CALL: (
        FaultKind.SYSTEM_CALL,
        "the guest called the operating system directly, and there is none. "
        "Replace or patch the function that does ([replace] or [[patch]] in a profile).",
    ),
    Vector.TIMEOUT: (
        FaultKind.TIMEOUT,
        "the guest was still running at its time limit. Raise --timeout if it is merely slow.",
    ),
}


def _diagnose_page_fault(machine: MachineView, stop: Stop, kept_empty: int) -> GuestFault:
    address, stack = stop.address, machine.stack
    verb, null_kind, bad_kind = {
        "read": ("read", FaultKind.NULL_READ, FaultKind.BAD_READ),
        "write": ("wrote to", FaultKind.NULL_WRITE, FaultKind.BAD_WRITE),
        "execute": ("called", FaultKind.NULL_CALL, FaultKind.BAD_JUMP),
    }[stop.access]
    if address < LOWEST_ADDRESS:
        detail = f"the guest {verb} {address:#x}, through a null pointer."
        return guest_fault(null_kind, detail, address)
    below_stack = kept_empty <= address < stack.start or (
        stop.registers[SP] < stack.start and abs(address - stop.registers[SP]) < LOWEST_ADDRESS
    )
    if below_stack and stop.access != "execute":
        detail = (
            f"the guest used up its {stack.size // 1024:,} KiB of stack. "
            "Give it a larger one (memory.stack_mib), unless it recurses without end."
        )
        return guest_fault(FaultKind.STACK_OVERFLOW, detail, address)
    if region := find_region(machine.regions, address):
        lacks = "executable" if stop.access == "execute" else "writable"
        where = f"in {region.name}, which is not {lacks}"
    else:
        where = "where it has no memory"
    return guest_fault(bad_kind, f"the guest {verb} {address:#x}, {where}.", address)
