"""Jumps, calls and returns; and the instructions that stop a run or go to the host."""

from tgen.emulator.engines.protocol import Vector
from tgen.emulator.engines.wasm.decoder import Operand
from tgen.emulator.engines.wasm.emitter import Emitter, Flow, UnsupportedError, signed, translates
from tgen.emulator.engines.wasm.instructions import flags
from tgen.emulator.engines.wasm.state import Reason, peek, poke

_EXCEPTIONS = {
    **dict.fromkeys(("ud0", "ud1", "ud2"), Vector.INVALID_OPCODE),
    **dict.fromkeys(("syscall", "sysenter"), Vector.SYSTEM_CALL),
    **dict.fromkeys(
        (
            *("in", "out", "insb", "insw", "insd", "outsb", "outsw", "outsd", "hlt"),
            *("cli", "sti", "clts", "invd", "wbinvd", "invlpg", "rdmsr", "wrmsr", "rdpmc"),
            *("lgdt", "lidt", "lldt", "ltr", "lmsw", "sysexit", "sysret"),
        ),
        Vector.PROTECTION,
    ),
}
_BRANCHES = {
    **{f"j{name}": condition for name, condition in flags.CONDITIONS.items()},
    "jecxz": "(eqz ecx)",
    "jcxz": "(eqz (and ecx 0xFFFF))",
}
_LOOPS = {"loop": "ecx", "loope": "(select ecx 0 zf)", "loopne": "(select 0 ecx zf)"}
AIMED = {"jmp", "call", *_BRANCHES, *_LOOPS}
"""Where the operand of one of these is a number, the translation does not depend on it."""
_ADDRESS_SIZE = 0x67


def _aim(out: Emitter, flow: Flow, target: Operand) -> None:
    if out.narrow:
        raise UnsupportedError
    out.flow = flow
    if target.kind != "number":
        out.let("next", out.read(target))


@translates("jmp")
def _jump(out: Emitter, target: Operand) -> None:
    _aim(out, Flow.JUMP, target)


@translates(*_BRANCHES)
def _branch(out: Emitter, target: Operand) -> None:
    out.let("taken", _BRANCHES[out.name])
    _aim(out, Flow.BRANCH, target)


@translates(*_LOOPS)
def _loop(out: Emitter, target: Operand) -> None:
    if _ADDRESS_SIZE in out.prefixes:  # it would count in CX
        raise UnsupportedError
    out.let("ecx", "(sub ecx 1)")
    out.let("taken", _LOOPS[out.name])
    _aim(out, Flow.BRANCH, target)


@translates("call")
def _call(out: Emitter, target: Operand) -> None:
    _aim(out, Flow.CALL, target)
    out.push("back")


@translates("ret")
def _return(out: Emitter, arguments: Operand | None = None) -> None:
    if out.narrow:
        raise UnsupportedError
    out.pop("next")
    if arguments:
        out.move_stack(-(arguments.value & 0xFFFF))
    out.flow = Flow.RETURN


@translates("nop", "pause", "wait", "fnop", "endbr32", "lfence", "sfence", "mfence", "clflush")
@translates("prefetch", "prefetchw", "prefetchnta", "prefetcht0", "prefetcht1", "prefetcht2")
@translates("rdsspd")  # as where there is no shadow stack
def _nothing(out: Emitter, *_: Operand) -> None:
    pass


@translates(*_EXCEPTIONS, placed=True)
def _raise(out: Emitter, *_: Operand) -> None:
    out.stop(Reason.EXCEPTION, _EXCEPTIONS[out.name])


@translates("int", "int3", placed=True)
def _interrupt(out: Emitter, number: Operand | None = None) -> None:
    if number and number.value != Vector.BREAKPOINT:
        out.stop(Reason.EXCEPTION, Vector.PROTECTION)
    else:
        out.spill()
        out.do(f"(return_call $breakpoint esp depth {out.at})")
        out.flow = Flow.END


@translates("into")
def _check_overflow(out: Emitter) -> None:
    out.fail_if("of", Reason.EXCEPTION, Vector.OVERFLOW)


@translates("bound")
def _check_range(out: Emitter, index: Operand, limits: Operand) -> None:
    bits, place = index.bits, limits.place
    places = (place, place._replace(displacement=place.displacement + bits // 8))
    value, least, most = (
        signed(out.read(each), bits)
        for each in (index, *(limits._replace(bits=bits, place=at) for at in places))
    )
    outside = f"(or (lt_s {value} {least}) (gt_s {value} {most}))"
    out.fail_if(outside, Reason.EXCEPTION, Vector.BOUND)


@translates("rdtsc", "rdtscp", "rdrand")
def _read_clock(out: Emitter, target: Operand | None = None) -> None:
    """A clock that moves only when it is read, so that a run can be repeated."""
    out.do(poke("ticks", out.let("t", f"(add {peek('ticks')} 1)")))
    if target:
        out.write(target, out.let("t", "(call $random t)"))
        out.extend(flags.cleared_but(cf="1"))
        return
    out.let("q1", "(call $time_stamp t)")
    out.let("eax", "(wrap_i64 q1)")
    out.let("edx", "(wrap_i64 (i64.shr_u q1 32L))")
    if out.name == "rdtscp":
        out.let("ecx", 0)


@translates("cpuid", "aaa", "aas", "aad", "aam", "daa", "das", placed=True)
def _fall_back(out: Emitter, base: Operand | None = None) -> None:
    """These touch only the general registers and the flags, and Unicorn runs them."""
    if out.name == "aam" and base and base.value == 0:
        out.stop(Reason.EXCEPTION, Vector.DIVIDE)
        return
    with out.in_state():
        out.do(f"(call $settle) (call $fall_back {out.at} {out.end})")
