"""Jumps, calls and returns; and the instructions that stop a run or go to the host."""

from tgen.emulator.engines.protocol import Vector
from tgen.emulator.engines.wasm.addresses import EffectiveAddress, flipped, resized
from tgen.emulator.engines.wasm.decoder import REGISTERS, Operand
from tgen.emulator.engines.wasm.emitter import (
    Emitter,
    Flow,
    UnsupportedError,
    note_stop,
    signed,
    translates,
)
from tgen.emulator.engines.wasm.instructions import flags
from tgen.emulator.engines.wasm.instructions.moves import eflags
from tgen.emulator.engines.wasm.state import Reason, peek, poke

_EXCEPTIONS = {
    **dict.fromkeys(("ud0", "ud1", "ud2"), Vector.INVALID_OPCODE),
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
    **{f"j{name}z": name for name in ("cx", "ecx", "rcx")},
}
_LOOPS = {"loop": "1I", "loope": "zf", "loopne": "(i32.eqz zf)"}
AIMED = {"jmp", "call", *_BRANCHES, *_LOOPS}
"""Where the operand of one of these is a number, the translation does not depend on it."""
_ADDRESS_SIZE, _LINUX_CALL = 0x67, 0x80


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
    condition = _BRANCHES[out.name]
    if counter := REGISTERS.get(condition):
        condition = f"(i64.eqz {resized(out.read(counter), counter.bits, 64)})"
    out.let("taken", condition)
    _aim(out, Flow.BRANCH, target)


@translates(*_LOOPS)
def _loop(out: Emitter, target: Operand) -> None:
    if _ADDRESS_SIZE in out.prefixes:  # it would count in CX
        raise UnsupportedError
    out.size(out.bits)
    out.advance("cx", -1)
    out.let("taken", f"(i32.and (ne cx 0) {_LOOPS[out.name]})")
    _aim(out, Flow.BRANCH, target)


@translates("call")
def _call(out: Emitter, target: Operand) -> None:
    _aim(out, Flow.CALL, target)
    out.push("back", out.bits)


@translates("ret")
def _return(out: Emitter, arguments: Operand | None = None) -> None:
    if out.narrow:
        raise UnsupportedError
    out.let("next", out.load(EffectiveAddress("sp"), out.bits))
    out.move_stack(-out.bits // 8)
    if arguments:
        out.move_stack(-(arguments.value & 0xFFFF))
    out.flow = Flow.RETURN


@translates("nop", "pause", "wait", "fnop", "endbr32", "lfence", "sfence", "mfence", "clflush")
@translates("prefetch", "prefetchw", "prefetchnta", "prefetcht0", "prefetcht1", "prefetcht2")
@translates("endbr64", "clflushopt", "rdsspd", "rdsspq")  # there is no shadow stack
def _nothing(out: Emitter, *_: Operand) -> None:
    pass


@translates(*_EXCEPTIONS, placed=True)
def _raise(out: Emitter, *_: Operand) -> None:
    out.stop(Reason.EXCEPTION, _EXCEPTIONS[out.name])


@translates("int", "int3", "syscall", "sysenter", placed=True)
def _interrupt(out: Emitter, number: Operand | None = None) -> None:
    if number and number.value not in (Vector.BREAKPOINT, _LINUX_CALL):
        out.stop(Reason.EXCEPTION, Vector.PROTECTION)
        return
    is_call = number.value == _LINUX_CALL if number else out.name != "int3"
    if out.name == "syscall" and out.bits == 64:
        out.set("cx", f"{out.end}L")
        out.set("r11", resized(eflags(), 32, 64))
    why = note_stop(out.at, Reason.EXCEPTION, Vector.SYSTEM_CALL if is_call else Vector.BREAKPOINT)
    if is_call:  # which the host serves, as if it were a function
        went = flipped("next", out.bits) if out.dialect.soft else "next"
        out.size(out.bits)
        with out.in_state():
            out.do(f"{why} (call $wait sp depth 0) (set $next) (set $sp)")
            out.do(f"(br_if $elsewhere (ne {went} {out.end}))")
    else:
        out.spill()
        out.do(f"{why} (return_call $ask_host sp depth next)")
        out.flow = Flow.END


@translates("xtest")
def _test_transaction(out: Emitter) -> None:
    """There is never one. glibc's string routines ask, on a CPU that has them."""
    out.extend(flags.cleared_but(zf="1"))


@translates("into")
def _check_overflow(out: Emitter) -> None:
    out.fail_if("of", Reason.EXCEPTION, Vector.OVERFLOW)


@translates("bound")
def _check_range(out: Emitter, index: Operand, limits: Operand) -> None:
    bits, place = index.bits, limits.place
    places = (place, place.plus(bits // 8))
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
        out.write(target, resized(out.let("t", "(call $random t)"), 32, target.bits))
        out.extend(flags.cleared_but(cf="1"))
        return
    out.let("q1", "(call $time_stamp t)")
    out.write(REGISTERS["eax"], "(wrap_i64 q1)")
    out.write(REGISTERS["edx"], "(wrap_i64 (i64.shr_u q1 32L))")
    if out.name == "rdtscp":
        out.write(REGISTERS["ecx"], "0")


@translates("cpuid", "aaa", "aas", "aad", "aam", "daa", "das", placed=True)
def _fall_back(out: Emitter, base: Operand | None = None) -> None:
    """These touch only the general registers and the flags, and Unicorn runs them."""
    if out.name == "aam" and base and base.value == 0:
        out.stop(Reason.EXCEPTION, Vector.DIVIDE)
        return
    with out.in_state():
        out.do(f"{poke('ip', out.at, 64)} (call $settle) (call $fall_back {out.end - out.at})")
