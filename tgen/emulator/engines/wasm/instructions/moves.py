"""Moving integers among registers, memory, the stack and the flags."""

from tgen.emulator.engines.decoding import FLAT_SEGMENTS
from tgen.emulator.engines.protocol import Vector
from tgen.emulator.engines.wasm.code import Place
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
_EXTENSIONS = {
    "cbw": ("ax", "(extend8_s eax)"),
    "cwde": ("eax", "(extend16_s eax)"),
    "cwd": ("dx", "(shr_s (extend16_s eax) 31)"),
    "cdq": ("edx", "(shr_s eax 31)"),
    "salc": ("al", "(sub 0 cf)"),
    "lahf": ("ah", f"(or {flags.packed('cf', 'pf', 'af', 'zf', 'sf')} 2)"),
}
_CARRIES = {"clc": "0", "stc": "1", "cmc": "(eqz cf)"}


def _read(out: Emitter, source: Operand, bits: int) -> str:
    return str(_SELECTORS[source.name]) if source.kind == "segment" else out.read(source, bits)


def _write(out: Emitter, target: Operand, value: str) -> None:
    if target.kind == "segment":  # it may be given only what it holds already
        out.fail_if(f"(ne {cut(value, 16)} {_SELECTORS[target.name]})", Reason.REFUSED)
    else:
        out.write(target, value)


def _width(out: Emitter) -> int:
    return 16 if out.narrow else 32


@translates("mov", "movzx", "movnti")
def _move(out: Emitter, target: Operand, source: Operand) -> None:
    if "system" in (target.kind, source.kind):
        out.fail_if("1", Reason.EXCEPTION, Vector.PROTECTION)
        return
    _write(out, target, _read(out, source, target.bits))


@translates("movsx")
def _move_signed(out: Emitter, target: Operand, source: Operand) -> None:
    out.write(target, signed(out.read(source), source.bits))


@translates("lea")
def _address(out: Emitter, target: Operand, source: Operand) -> None:
    if source.kind != "memory":
        raise UnsupportedError
    registers, displacement = source.place
    out.write(target, str(Place(registers, displacement - source.segment & 0xFFFF_FFFF)))


@translates("xchg")
def _exchange(out: Emitter, first: Operand, second: Operand) -> None:
    if second.kind == "memory":
        first, second = second, first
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
    target, value = _EXTENSIONS[out.name]
    out.write(REGISTERS[target], value)


@translates("push")
def _push(out: Emitter, source: Operand) -> None:
    if source.kind == "segment":  # it leaves the upper half of its slot
        out.store(Place("esp", -_width(out) // 8), 16, _read(out, source, 16))
        out.move_stack(_width(out) // 8)
    else:
        out.push(out.read(source, _width(out)), _width(out))


@translates("pop")
def _pop(out: Emitter, target: Operand) -> None:
    bits = _width(out)
    out.let("a", out.load(Place("esp"), bits))
    if target.name == "esp":
        out.let("esp", f"(add esp {bits // 8})")
        out.write(target, "a")
        return
    registers, displacement = target.place
    if "esp" in registers:  # it counts as already moved
        target = target._replace(place=Place(registers, displacement + bits // 8))
    _write(out, target, "a")
    out.move_stack(-bits // 8)


@translates("pushal", "pushaw")
def _push_all(out: Emitter) -> None:
    bits = _width(out)
    for count, name in enumerate(GENERAL, 1):
        out.store(Place("esp", -count * bits // 8), bits, name)
    out.move_stack(bits)


@translates("popal", "popaw")
def _pop_all(out: Emitter) -> None:
    bits = _width(out)
    for count, name in enumerate(reversed(GENERAL)):
        if name != "esp":
            value = out.load(Place("esp", count * bits // 8), bits)
            out.write(REGISTERS[name[-2:] if out.narrow else name], value)
    out.move_stack(-bits)


@translates("enter")
def _enter(out: Emitter, size: Operand, level: Operand) -> None:
    if level.value or out.narrow:
        raise UnsupportedError
    out.store(Place("esp", -4), 32, "ebp")
    out.let("ebp", "(sub esp 4)")
    out.move_stack(4 + (size.value & 0xFFFF))


@translates("leave")
def _leave(out: Emitter) -> None:
    out.let("a", out.load(Place("ebp"), _width(out)))
    out.let("esp", f"(add ebp {_width(out) // 8})")
    out.write(REGISTERS["bp" if out.narrow else "ebp"], "a")


@translates("pushfd", "pushf")
def _push_flags(out: Emitter) -> None:
    fixed = f"(or (or {peek('other_flags')} 0x202) (and {peek('direction')} 0x400))"
    out.push(f"(or {flags.packed()} {fixed})", _width(out))


@translates("popfd", "popf")
def _pop_flags(out: Emitter) -> None:
    out.let("t", out.load(Place("esp"), _width(out)))
    out.fail_if("(and t 0x100)", Reason.REFUSED)  # single steps
    out.move_stack(-_width(out) // 8)
    out.do(poke("direction", "(select -1 1 (and t 0x400))"))
    word = f"(or t (and {peek('other_flags')} 0xFFFF0000))" if out.narrow else "t"
    out.do(poke("other_flags", f"(and {word} {OTHER_FLAGS})"))
    out.extend(flags.only(**{name: bit("t", place) for name, place in flags.POSITIONS.items()}))


@translates("sahf")
def _store_flags(out: Emitter) -> None:
    low = {name: bit("eax", 8 + place) for name, place in flags.POSITIONS.items() if place < 8}
    out.extend(flags.only(**low))


@translates(*_CARRIES)
def _set_carry(out: Emitter) -> None:
    out.extend(flags.only(cf=_CARRIES[out.name]))


@translates("cld", "std")
def _set_direction(out: Emitter) -> None:
    out.do(poke("direction", 1 if out.name == "cld" else -1))


@translates("xlatb")
def _look_up(out: Emitter) -> None:
    if out.prefixes.strip(FLAT_SEGMENTS + b"\x66"):  # which the text would not show
        raise UnsupportedError
    out.write(REGISTERS["al"], out.load(Place("(add ebx (and eax 255))"), 8))
