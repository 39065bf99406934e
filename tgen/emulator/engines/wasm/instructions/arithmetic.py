"""Integer sums, logic, products and quotients."""

from tgen.emulator.engines.protocol import Vector
from tgen.emulator.engines.wasm.decoder import REGISTERS, Operand
from tgen.emulator.engines.wasm.emitter import Emitter, bit, cut, signed, translates
from tgen.emulator.engines.wasm.instructions import flags
from tgen.emulator.engines.wasm.state import Reason

_HALVES = {8: ("al", "ah"), 16: ("ax", "dx"), 32: ("eax", "edx")}
"""Of a product or a dividend; also where the quotient and the remainder go."""


def _operands(out: Emitter, target: Operand, source: Operand) -> None:
    if out.name not in ("cmp", "test"):
        out.will_modify(target)
    if target == source and out.name in ("xor", "sub", "sbb"):  # the value does not matter
        out.let("b", out.let("a", 0))
    else:
        out.let("a", out.read(target))
        out.let("b", out.read(source, target.bits))


@translates("add", "sub", "cmp", "xadd")
def _add(out: Emitter, target: Operand, source: Operand) -> None:
    adds = out.name.endswith("add")
    _operands(out, target, source)
    out.let("r", cut("(add a b)" if adds else "(sub a b)", target.bits))
    if out.name == "xadd" and target.kind == "register":
        out.write(source, "a")
    if out.name != "cmp":
        out.write(target, "r")
    if out.name == "xadd" and target.kind == "memory":
        out.write(source, "a")
    out.extend(flags.addition(target.bits) if adds else flags.subtraction(target.bits))
    if target == REGISTERS["esp"] and source.kind == "number":
        out.pushed = -source.value if adds else source.value


@translates("adc", "sbb")
def _add_with_carry(out: Emitter, target: Operand, source: Operand) -> None:
    _operands(out, target, source)
    out.let("t", "cf")
    adds = out.name == "adc"
    out.let("r", cut("(add (add a b) t)" if adds else "(sub (sub a b) t)", target.bits))
    out.write(target, "r")
    out.extend((flags.addition if adds else flags.subtraction)(target.bits, True))


@translates("and", "or", "xor", "test")
def _logic(out: Emitter, target: Operand, source: Operand) -> None:
    _operands(out, target, source)
    out.let("r", "(and a b)" if out.name == "test" else f"({out.name} a b)")
    if out.name != "test":
        out.write(target, "r")
    out.extend(flags.logic(target.bits))


@translates("inc", "dec")
def _count(out: Emitter, target: Operand) -> None:
    step, lowest = (1 if out.name == "inc" else -1), 1 << target.bits - 1
    out.will_modify(target)
    out.let("a", out.read(target))
    out.write(target, out.let("r", cut(f"(add a {step})", target.bits)))
    overflow = f"(eq {'r' if step == 1 else 'a'} {lowest})"
    out.extend(flags.result(target.bits, "cf", overflow, bit("(xor a r)", 4)))


@translates("neg")
def _negate(out: Emitter, target: Operand) -> None:
    out.will_modify(target)
    out.let("a", 0)
    out.let("b", out.read(target))
    out.write(target, out.let("r", cut("(sub a b)", target.bits)))
    out.extend(flags.subtraction(target.bits))


@translates("not")
def _invert(out: Emitter, target: Operand) -> None:
    out.will_modify(target)
    out.write(target, f"(xor {out.read(target)} -1)")


def _widen(value: str, bits: int, is_signed: bool) -> str:
    return (
        f"(i64.extend_i32_s {signed(value, bits)})" if is_signed else f"(i64.extend_i32_u {value})"
    )


@translates("mul", "imul")
def _multiply(out: Emitter, *operands: Operand) -> None:
    bits, is_signed = operands[0].bits, out.name == "imul"
    low, high = map(REGISTERS.__getitem__, _HALVES[bits])
    left, right = (low, *operands)[-2:]
    out.let("a", out.read(left))
    out.let("b", out.read(right, bits))
    out.let("q1", f"(i64.mul {_widen('a', bits, is_signed)} {_widen('b', bits, is_signed)})")
    if len(operands) == 1:
        out.write(low, out.let("r", cut("(wrap_i64 q1)", bits)))
        out.write(high, f"(wrap_i64 (i64.shr_u q1 {bits}L))")
    else:
        out.write(operands[0], out.let("r", cut("(mul a b)", bits)))
    out.extend(flags.result(bits, f"(i64.ne q1 {_widen('r', bits, is_signed)})", "cf"))


@translates("div", "idiv")
def _divide(out: Emitter, divisor: Operand) -> None:
    bits, is_signed = divisor.bits, out.name == "idiv"
    low, high = map(REGISTERS.__getitem__, _HALVES[bits])
    out.let("q2", _widen(out.read(divisor), bits, is_signed))
    upper = f"(i64.shl {_widen(out.read(high), bits, is_signed)} {bits}L)"
    out.let("q1", f"(i64.or {upper} (i64.extend_i32_u {out.read(low)}))")
    quotient = f"(i64.div_{'s' if is_signed else 'u'} q1 q2)"
    if out.dialect.careful:  # other code may leave these to WebAssembly's own traps
        impossible = f"(and (i64.eq q1 {-1 << 63}L) (i64.eq q2 -1L))"
        out.fail_if(f"(or (i64.eqz q2) {impossible})", Reason.EXCEPTION, Vector.DIVIDE)
    out.let("r", cut(f"(wrap_i64 {quotient})", bits))
    overflows = f"(i64.ne {quotient} {_widen('r', bits, is_signed)})"
    out.fail_if(overflows, Reason.EXCEPTION, Vector.DIVIDE)
    out.write(low, "r")
    out.write(high, "(sub (wrap_i64 q1) (mul r (wrap_i64 q2)))")
    out.extend(flags.logic(bits))  # undefined, so the old ones need not be kept


@translates("cmpxchg")
def _compare_exchange(out: Emitter, target: Operand, source: Operand) -> None:
    accumulator = REGISTERS[_HALVES[target.bits][0]]
    out.will_modify(target)
    out.let("a", out.read(accumulator))
    out.let("b", out.read(target))
    out.let("r", cut("(sub a b)", target.bits))
    out.write(target, f"(select b {out.read(source)} r)")
    out.write(accumulator, f"(select b {out.read(accumulator)} r)")
    out.extend(flags.subtraction(target.bits))


@translates("cmpxchg8b")
def _compare_exchange_pair(out: Emitter, target: Operand) -> None:
    pair = "(i64.or (i64.shl (i64.extend_i32_u {}) 32L) (i64.extend_i32_u {}))".format
    out.will_modify(target)
    out.let("q1", out.load(target.place, 64))
    out.let("t", f"(i64.eq q1 {pair('edx', 'eax')})")
    out.store(target.place, 64, f"(select {pair('ecx', 'ebx')} q1 t)")
    out.let("eax", "(wrap_i64 q1)")
    out.let("edx", "(wrap_i64 (i64.shr_u q1 32L))")
    out.extend(flags.only(zf="t"))
