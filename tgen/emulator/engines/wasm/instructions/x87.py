"""The x87, whose registers are the variables `st0` to `st7`, renamed at each push and pop.

A value is a vector, as binaries/softfloat defines it. Where a double can hold it, that is its low
lane; any other is packed inside a NaN. So an instruction first tries WebAssembly's doubles, and
one test of the result finds every case that needs software: a packed operand, a NaN, a result
that needs the x87's wider exponents, and any precision or rounding but 53 bits to nearest.
"""

from tgen.emulator.engines.wasm.code import STACK, ZEROS, StackUse, let, mask
from tgen.emulator.engines.wasm.decoder import REGISTERS, Operand
from tgen.emulator.engines.wasm.emitter import (
    Emitter,
    UnsupportedError,
    bit,
    rarely,
    signed,
    translates,
)
from tgen.emulator.engines.wasm.instructions import flags
from tgen.emulator.engines.wasm.instructions.sse import rounded
from tgen.emulator.engines.wasm.instructions.vectors import low, place_of, read
from tgen.emulator.engines.wasm.state import EVERY_BYTE, peek, poke
from tgen.emulator.memory.regions import Protection

_SMALL = 0x0040_0000
"""Twice the high word of the least double that was surely rounded to all of its 53 bits."""
BOUNDS = (
    # How far above `_SMALL` a result may lie, or 0 if doubles will not do.
    let("usual", f"(select {0xFFE0_0000 - _SMALL} 0 (eq (and fcw 0xF00) 0x200))"),
    # Infinity while rounding is to nearest, and else a NaN, with which no comparison holds.
    let(
        "ceiling", f"(f64.reinterpret_i64 (select {0x7FF8 << 48}L {0x7FF0 << 48}L (and fcw 0xC00)))"
    ),
)
"""The variables that follow from `fcw`."""

_ST0, _ST1 = REGISTERS["st0"], REGISTERS["st1"]
_C0, _C1, _C2, _C3 = 0x100, 0x200, 0x400, 0x4000
_SIGN = f"(v128.const i64x2 #{1 << 63} #0)"
_ONE = "(v128.const f64x2 #1 #0)"
_CONSTANTS = ("fldl2t", "fldl2e", "fldpi", "fldlg2", "fldln2")  # as binaries/softfloat has them
_MOVES = {"b": "cf", "e": "zf", "be": "be", "u": "pf"}


def _finish(out: Emitter, *used: Operand, pops: int = 0, push: str = "", **values: str) -> None:
    """Having read `used`, give registers new `values`; then pop, or push one more."""
    for name, value in values.items():
        out.let(name, value)
    changed = [STACK.index(name) for name in values]
    if push:
        out.let("v1", push)
        for index in range(7, 0, -1):
            out.let(STACK[index], STACK[index - 1])
        out.let("st0", "v1")
    for index in range(8 if pops else 0):
        out.let(STACK[index], STACK[index + pops] if index + pops < 8 else ZEROS)
    pushes = 1 if push else -pops
    reads = sum({1 << each.value for each in used if each.kind == "st"})
    out.stack = StackUse(reads, sum(1 << index for index in changed), pushes)
    now = [index + pushes for index in changed] + [0] * bool(push)
    out.moved = mask(name for index, name in enumerate(STACK) if index not in now)


def _value(out: Emitter, source: Operand) -> tuple[str, str]:
    """As a register would hold it; and for software, which must know a signalling NaN."""
    if source.kind == "st":
        return source.name, source.name
    if out.name.startswith("fi") and source.bits == 64:
        out.let("q1", out.load(place_of(source), 64))
        is_long = f"(i64.ge_u (i64.add q1 {1 << 53}L) {1 << 54}L)"
        exactly = "(f64x2.splat (f64.convert_i64_s q1))"
        out.let("v2", rarely(is_long, "(call $from_integer q1)", exactly, "v128"))
    elif out.name.startswith("fi"):
        out.let("v2", f"(f64x2.splat (f64.convert_i32_s {signed(out.read(source), source.bits)}))")
    elif source.bits == 80:
        place = place_of(source)
        out.let("v2", read(out, source, 64))
        high = out.load(place.plus(8), 16)
        routine = "from_bcd" if out.name == "fbld" else "from_extended"
        out.let("v2", f"(call ${routine} (i16x8.replace_lane #4 v2 {high}))")
    elif source.bits == 32:
        out.let("v2", read(out, source))
        return "(f64x2.promote_low_f32x4 v2)", "(call $from_single (i32x4.extract_lane #0 v2))"
    else:
        out.let("v2", read(out, source))
        return "v2", "(call $from_double (i64x2.extract_lane #0 v2))"
    return "v2", "v2"


def _checked(out: Emitter, quickly: str, slowly: str, *, may_underflow: bool) -> str:
    out.let("v3", quickly)
    size = "(shl (i32x4.extract_lane #1 v3) 1)"
    size = f"(sub {size} {_SMALL})" if may_underflow else size
    return out.let("v3", rarely(f"(ge_u {size} usual)", slowly, "v3", "v128"))


_ARITHMETIC = {
    f"f{start}{name}{end}": name
    for name in ("add", "sub", "subr", "mul", "div", "divr")
    for start, end in (("", ""), ("", "p"), ("i", ""))
}


@translates(*_ARITHMETIC)
def _arithmetic(out: Emitter, first: Operand, second: Operand | None = None) -> None:
    name, pops = _ARITHMETIC[out.name], out.name.endswith("p")
    target, source = (first, _ST0) if pops or second else (_ST0, first)
    operands = [_value(out, target), _value(out, source)]
    (a, exact_a), (b, exact_b) = reversed(operands) if name.endswith("r") else operands
    quickly, slowly = f"(f64x2.{name[:3]} {a} {b})", f"(call ${name[:3]} {exact_a} {exact_b} fcw)"
    result = _checked(out, quickly, slowly, may_underflow=name[:3] in ("mul", "div"))
    _finish(out, target, source, pops=pops, **{target.name: result})


@translates("fsqrt")
def _square_root(out: Emitter) -> None:
    result = _checked(out, "(f64x2.sqrt st0)", "(call $sqrt st0 fcw)", may_underflow=False)
    _finish(out, _ST0, st0=result)


def _round_top(out: Emitter) -> str:
    out.let("d1", low("f64", "st0"))
    return out.let("d2", rounded("f64", "f64", "d1", "(shr_u fcw 10)"))


@translates("frndint")
def _round(out: Emitter) -> None:
    whole = _round_top(out)
    slowly = "(call $round st0 fcw)"
    _finish(out, _ST0, st0=rarely("(f64.ne d2 d2)", slowly, f"(f64x2.splat {whole})", "v128"))


_UNARY = {
    "fchs": f"(v128.xor st0 {_SIGN})",
    "fabs": f"(v128.andnot st0 {_SIGN})",
    "f2xm1": "(call $exp2m1 st0 fcw)",
}


@translates(*_UNARY)
def _unary(out: Emitter) -> None:
    _finish(out, _ST0, st0=_UNARY[out.name])


_BINARY = {"fpatan": "atan2", "fyl2x": "ylog2x", "fyl2xp1": "ylog2xp1"}


@translates(*_BINARY)
def _binary(out: Emitter) -> None:
    _finish(out, _ST0, _ST1, pops=1, st1=f"(call ${_BINARY[out.name]} st1 st0 fcw)")


@translates("fsin", "fcos", "fsincos", "fptan")
def _trigonometry(out: Emitter) -> None:
    """An angle that is too large sets C2 and stays as it is."""
    out.let("fsw", f"(or (and fsw {~_C2}) {out.let('t', '(call $too_large st0)')})")
    of = "(call ${} st0 fcw)".format
    if out.name in ("fsin", "fcos"):
        _finish(out, _ST0, st0=of(out.name[1:]))
        return
    if out.name == "fsincos":
        out.let("v2", of("cos"))
        _finish(out, _ST0, st0=of("sin"), push="v2")
    else:
        is_nan = f"(eq (call $compare st0 st0) {_C0 | _C2 | _C3})"
        _finish(out, _ST0, st0=of("tan"), push=f"(select st0 {_ONE} {is_nan})")
    with out.in_state():  # and then nothing is pushed
        free_top = poke("tags", f"(and {peek('tags')} {~EVERY_BYTE})")
        out.do(f"(if t (then {free_top} (call $turn_stack 1)))")


@translates("fscale")
def _scale(out: Emitter) -> None:
    _finish(out, _ST0, _ST1, st0="(call $scale st0 st1 fcw)")


@translates("fxtract")
def _extract(out: Emitter) -> None:
    out.let("v2", "(call $significand st0)")
    _finish(out, _ST0, st0="(call $exponent st0)", push="v2")


@translates("fprem", "fprem1")
def _remainder(out: Emitter) -> None:
    nearest = int(out.name == "fprem1")
    out.do(f"(set $v2 (call $remainder st0 st1 {nearest}))")  # always, for its status
    out.let("fsw", "(call $remainder_status)")
    _finish(out, _ST0, _ST1, st0="v2")


@translates("fld", "fild", "fbld")
def _load(out: Emitter, source: Operand) -> None:
    _finish(out, source, push=_value(out, source)[0])


@translates("fldz", "fld1", *_CONSTANTS)
def _load_constant(out: Emitter) -> None:
    value = {"fldz": ZEROS, "fld1": _ONE}.get(out.name)
    _finish(out, push=value or f"(call $constant {_CONSTANTS.index(out.name)} fcw)")


@translates("fst", "fstp", "fbstp")
def _store(out: Emitter, target: Operand) -> None:
    pops = out.name.endswith("p")
    if target.kind == "st":
        _finish(out, _ST0, pops=pops, **{target.name: "st0"})
        return
    place = place_of(target)
    if target.bits == 80:
        out.let(
            "v2", "(call $to_bcd st0 fcw)" if out.name == "fbstp" else "(call $to_extended st0)"
        )
        out.reach(place, 10, Protection.WRITE)
        out.store(place, 64, "(i64x2.extract_lane #0 v2)")
        high = place.plus(8)
        out.store(high, 16, "(i16x8.extract_lane_u #4 v2)")
    elif target.bits == 64:
        out.let("d1", low("f64", "st0"))
        slowly = "(f64.reinterpret_i64 (call $to_double st0 fcw))"
        out.store(
            place, 64, out.let("d1", rarely("(f64.ne d1 d1)", slowly, "d1", "f64")), "f64.store"
        )
    else:
        out.let("d1", low("f64", "st0"))
        slowly = "(f32.reinterpret_i32 (call $to_single st0 fcw))"
        out.let("s1", rarely("(eqz (f64.le d1 ceiling))", slowly, "(f32.demote_f64 d1)", "f32"))
        out.store(place, 32, "s1", "f32.store")
    _finish(out, _ST0, pops=pops)


@translates("fist", "fistp", "fisttp")
def _store_integer(out: Emitter, target: Operand) -> None:
    truncates, bits = out.name == "fisttp", target.bits
    whole = out.let("d2", f"(f64.trunc {low('f64', 'st0')})") if truncates else _round_top(out)
    unusual = f"(eqz (f64.lt (f64.abs {whole}) (f64.const #{1 << bits - 1})))"
    slowly = f"(call $to_integer st0 (or fcw {0xC00 * truncates}) {bits})"
    out.let("q1", rarely(unusual, slowly, f"(i64.trunc_sat_f64_s {whole})", "i64"))
    out.store(place_of(target), bits, "q1" if bits == 64 else "(wrap_i64 q1)")
    _finish(out, _ST0, pops=out.name.endswith("p"))


@translates("fxch")
def _exchange(out: Emitter, *operands: Operand) -> None:
    other = operands[-1]
    out.let("v2", "st0")
    _finish(out, _ST0, other, pops=0, **{"st0": other.name, other.name: "v2"})


@translates(*(f"fcmov{negation}{name}" for negation in ("", "n") for name in _MOVES))
def _move_if(out: Emitter, target: Operand, source: Operand) -> None:
    name = out.name.removeprefix("fcmov")
    choices = f"st0 {source.name}" if name[0] == "n" else f"{source.name} st0"
    _finish(out, _ST0, source, st0=f"(select {choices} {_MOVES[name.removeprefix('n')]})")


@translates(*(f"f{kind}com{end}" for kind in ("", "u") for end in ("", "p", "pp", "i", "pi")))
@translates("ficom", "ficomp", "ftst")
def _compare(out: Emitter, *operands: Operand) -> None:
    source = operands[-1] if operands else _ST0 if out.name == "ftst" else _ST1
    other = ZEROS if out.name == "ftst" else _value(out, source)[0]
    out.let("d1", low("f64", "st0"))
    out.let("d2", low("f64", other))
    quickly = f"(select {_C0} (select {_C3} 0 (f64.le d1 d2)) (f64.lt d1 d2))"
    unusual = "(f64.ne (f64.sub d1 d2) (f64.sub d1 d2))"  # one test for a NaN on either side
    out.let("t", rarely(unusual, f"(call $compare st0 {other})", quickly, "i32"))
    if out.name.endswith("i"):
        out.extend(flags.cleared_but(cf=bit("t", 8), pf=bit("t", 10), zf=bit("t", 14)))
    else:
        out.let("fsw", "t")
    _finish(out, _ST0, source, pops=out.name.count("p"))


@translates("fxam")
def _examine(out: Emitter) -> None:
    out.let("t", "(call $classify st0)")
    out.let("fsw", f"(select t (or (and t {_C1}) {_C0 | _C3}) (and tags 1))")


@translates("ffree", "ffreep")
def _free(out: Emitter, target: Operand) -> None:
    if target.kind != "st":
        raise UnsupportedError
    if out.name == "ffree" or target.value:
        out.let("tags", f"(and tags {~(EVERY_BYTE << target.value) & 0xFFFF_FFFF})")
        out.spill()
    if out.name == "ffreep":
        _finish(out, pops=1)
