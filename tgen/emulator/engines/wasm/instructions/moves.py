"""Moving integers among registers, memory, the stack and the flags."""

from tgen.emulator.engines.decoding import FLAT_SEGMENTS, REX
from tgen.emulator.engines.protocol import Vector
from tgen.emulator.engines.wasm.addresses import EffectiveAddress, resized, view
from tgen.emulator.engines.wasm.decoder import REGISTERS, Operand
from tgen.emulator.engines.wasm.emitter import (
    Emitter,
    UnsupportedError,
    bit,
    cut,
    signed,
    translates,
)
from tgen.emulator.engines.wasm.instructions import flags
from tgen.emulator.engines.wasm.state import GENERAL, OTHER_FLAGS, Reason, peek, poke

_SELECTORS = {"cs": 0x1B, "ds": 0x23, "es": 0x23, "ss": 0x23, "fs": 0x3B, "gs": 0}  # as on Windows
_EXTENSIONS = {  # from the accumulator, at the target's width
    "cbw": ("ax", "(extend8_s a)"),
    "cwde": ("eax", "(extend16_s a)"),
    "cdqe": ("rax", "(extend32_s a)"),
    "cwd": ("dx", "(shr_s (extend16_s a) 31)"),
    "cdq": ("edx", "(shr_s a 31)"),
    "cqo": ("rdx", "(shr_s a 63)"),
    "salc": ("al", "(sub 0 cf)"),
    "lahf": ("ah", f"(or {flags.packed('cf', 'pf', 'af', 'zf', 'sf')} 2)"),
}
_CARRIES = {"clc": "0", "stc": "1", "cmc": "(eqz cf)"}


def _read(out: Emitter, source: Operand, bits: int) -> str:
    if source.kind == "segment" and out.bits == 32:
        return str(_SELECTORS[source.name])
    return out.read(source, bits)


def _write(out: Emitter, target: Operand, value: str) -> None:
    if target.kind == "segment" and out.bits == 32:  # it may be given only what it holds already
        out.fail_if(f"(ne {cut(value, 16)} {_SELECTORS[target.name]})", Reason.REFUSED)
    else:
        out.write(target, value)


def _width(out: Emitter) -> int:
    """Of a slot on the stack."""
    return out.size(16 if out.narrow else out.bits)


def _full(operand: Operand) -> bool:
    return (operand.kind, operand.bits) == ("register", 64)


@translates("mov", "movabs", "movzx", "movnti")
def _move(out: Emitter, target: Operand, source: Operand) -> None:
    if "system" in (target.kind, source.kind):
        out.fail_if("1", Reason.EXCEPTION, Vector.PROTECTION)
        return
    if out.name == "movzx" and target.bits == 64:
        target = target._replace(bits=32)
    _write(out, target, _read(out, source, target.bits))
    if _full(target) and _full(source) and target.name != "sp":
        out.let(view(target.name, out.layout), view(source.name, out.layout))


@translates("movsx", "movsxd")
def _move_signed(out: Emitter, target: Operand, source: Operand) -> None:
    source = source._replace(bits=min(source.bits, target.bits, 32))
    value = signed(out.read(source), source.bits)
    out.write(target, f"(i64.extend_i32_s {value})" if target.bits == 64 else value)


@translates("lea")
def _address(out: Emitter, target: Operand, source: Operand) -> None:
    if source.kind != "memory":
        raise UnsupportedError
    value = source.place.plus(-source.segment).value(out.layout)
    out.write(target, resized(value, out.bits, target.bits))


@translates("xchg")
def _exchange(out: Emitter, first: Operand, second: Operand) -> None:
    if second.kind == "memory":
        first, second = second, first
    out.size(first.bits)
    out.will_modify(first)
    out.let("a", out.read(first))
    out.write(first, out.read(second))
    out.write(second, "a")


@translates(*(f"cmov{name}" for name in flags.CONDITIONS))
def _move_if(out: Emitter, target: Operand, source: Operand) -> None:
    condition = flags.CONDITIONS[out.name[4:]]
    out.write(target, f"(select {out.read(source)} {out.read(target)} {condition})")


@translates(*(f"set{name}" for name in flags.CONDITIONS))
def _set_if(out: Emitter, target: Operand) -> None:
    out.write(target, flags.CONDITIONS[out.name[3:]])


@translates(*_EXTENSIONS)
def _fixed(out: Emitter) -> None:
    name, value = _EXTENSIONS[out.name]
    out.let("a", resized("ax", out.bits, out.size(REGISTERS[name].bits)))
    out.write(REGISTERS[name], value)


@translates("push")
def _push(out: Emitter, source: Operand) -> None:
    bits = _width(out)
    if source.kind == "segment":  # it leaves the upper half of its slot
        out.store(EffectiveAddress("sp", -bits // 8), 16, _read(out, source, 16))
        out.move_stack(bits // 8)
    else:
        out.push(out.read(source._replace(bits=bits), bits), bits)


@translates("pop")
def _pop(out: Emitter, target: Operand) -> None:
    bits = _width(out)
    out.let("a", out.load(EffectiveAddress("sp"), bits))
    if target.name == "sp":
        out.advance("sp", bits // 8)
        out.write(target, "a")
        return
    if target.place.base == "sp":  # it counts as already moved
        target = target._replace(place=target.place.plus(bits // 8))
    _write(out, target._replace(bits=bits), "a")
    out.move_stack(-bits // 8)


@translates("push several")
def _push_several(out: Emitter, *registers: Operand) -> None:
    size = out.bits // 8
    for count, register in enumerate(registers, 1):
        out.store(EffectiveAddress("sp", -count * size), out.bits, register.name)
    out.move_stack(size * len(registers))


@translates("pop several")
def _pop_several(out: Emitter, *registers: Operand) -> None:
    size = out.bits // 8
    for count, register in enumerate(registers):
        out.write(register, out.load(EffectiveAddress("sp", count * size), out.bits))
    out.move_stack(-size * len(registers))


@translates("pushal", "pushaw")
def _push_all(out: Emitter) -> None:
    bits = _width(out)
    for count, name in enumerate(GENERAL[:8], 1):
        out.store(EffectiveAddress("sp", -count * bits // 8), bits, name)
    out.move_stack(bits)


@translates("popal", "popaw")
def _pop_all(out: Emitter) -> None:
    bits = _width(out)
    for count, name in enumerate(reversed(GENERAL[:8])):
        if name != "sp":
            value = out.load(EffectiveAddress("sp", count * bits // 8), bits)
            out.write(REGISTERS[name if out.narrow else f"e{name}"], value)
    out.move_stack(-bits)


@translates("enter")
def _enter(out: Emitter, size: Operand, level: Operand) -> None:
    if level.value or out.narrow:
        raise UnsupportedError
    slot = EffectiveAddress("sp", -out.bits // 8)
    out.store(slot, out.bits, "bp")
    out.set("bp", slot.value(out.layout))
    out.move_stack(out.bits // 8 + (size.value & 0xFFFF))


@translates("leave")
def _leave(out: Emitter) -> None:
    bits = _width(out)
    out.let("a", out.load(EffectiveAddress("bp"), bits))
    out.set("sp", EffectiveAddress("bp", bits // 8).value(out.layout))
    out.write(REGISTERS["bp"]._replace(bits=bits), "a")


def eflags() -> str:
    fixed = f"(or (or {peek('other_flags')} 0x202) (and {peek('direction')} 0x400))"
    return f"(or {flags.packed()} {fixed})"


@translates("pushfq", "pushfd", "pushf")
def _push_flags(out: Emitter) -> None:
    out.let("eflags", eflags())
    bits = _width(out)
    out.push("(from_i32 eflags)", bits)


@translates("popfq", "popfd", "popf")
def _pop_flags(out: Emitter) -> None:
    bits = 16 if out.narrow else out.bits
    out.let("t", resized(out.load(EffectiveAddress("sp"), bits), bits, 32))
    out.fail_if("(and t 0x100)", Reason.REFUSED)  # single steps
    out.move_stack(-bits // 8)
    out.do(poke("direction", "(select -1 1 (and t 0x400))"))
    word = f"(or t (and {peek('other_flags')} 0xFFFF0000))" if out.narrow else "t"
    out.do(poke("other_flags", f"(and {word} {OTHER_FLAGS})"))
    out.extend(flags.only(**{name: bit("t", place) for name, place in flags.POSITIONS.items()}))


@translates("sahf")
def _store_flags(out: Emitter) -> None:
    out.let("t", out.read(REGISTERS["ah"]))
    low = {name: bit("t", place) for name, place in flags.POSITIONS.items() if place < 8}
    out.extend(flags.only(**low))


@translates(*_CARRIES)
def _set_carry(out: Emitter) -> None:
    out.extend(flags.only(cf=_CARRIES[out.name]))


@translates("cld", "std")
def _set_direction(out: Emitter) -> None:
    out.do(poke("direction", 1 if out.name == "cld" else -1))


@translates("xlatb")
def _look_up(out: Emitter) -> None:
    if out.prefixes.strip(FLAT_SEGMENTS + REX + b"\x66"):  # which its operands would not show
        raise UnsupportedError
    index = resized(out.read(REGISTERS["al"]), 8, out.bits)
    out.write(REGISTERS["al"], out.load(EffectiveAddress("bx", 0, index), 8))
