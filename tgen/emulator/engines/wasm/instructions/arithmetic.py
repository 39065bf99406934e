"""Integer sums, logic, products and quotients."""

from tgen.emulator.engines.protocol import Vector
from tgen.emulator.engines.wasm.addresses import SPARE
from tgen.emulator.engines.wasm.decoder import REGISTERS, Operand
from tgen.emulator.engines.wasm.emitter import Emitter, bit, cut, rarely, signed, translates
from tgen.emulator.engines.wasm.instructions import flags
from tgen.emulator.engines.wasm.state import Reason
from tgen.emulator.memory.regions import LOWEST_ADDRESS

_HALVES = {
    bits: (REGISTERS[low], REGISTERS[high])
    for bits, low, high in (
        (8, "al", "ah"),
        (16, "ax", "dx"),
        (32, "eax", "edx"),
        (64, "rax", "rdx"),
    )
}
"""Of a product or a dividend; also where the quotient and the remainder go."""


def _operands(out: Emitter, target: Operand, source: Operand) -> int:
    bits = out.size(target.bits)
    if out.name not in ("cmp", "test"):
        out.will_modify(target)
    if target == source and out.name in ("xor", "sub", "sbb"):  # the value does not matter
        out.let("b", out.let("a", 0))
    else:
        out.let("a", out.read(target))
        out.let("b", out.read(source, bits))
    return bits


@translates("add", "sub", "cmp", "xadd")
def _add(out: Emitter, target: Operand, source: Operand) -> None:
    adds, bits = out.name.endswith("add"), _operands(out, target, source)
    out.let("r", cut("(add a b)" if adds else "(sub a b)", bits))
    if out.name == "xadd" and target.kind == "register":
        out.write(source, "a")
    is_step = source.kind == "number" and abs(source.value) < LOWEST_ADDRESS
    if out.name != "cmp" and is_step and (target.name, bits) == ("sp", out.bits):
        out.move_stack(-source.value if adds else source.value)
    elif out.name != "cmp":
        out.write(target, "r")
    if out.name == "xadd" and target.kind == "memory":
        out.write(source, "a")
    out.extend(flags.addition(bits) if adds else flags.subtraction(bits))


@translates("adc", "sbb")
def _add_with_carry(out: Emitter, target: Operand, source: Operand) -> None:
    adds, bits = out.name == "adc", _operands(out, target, source)
    out.let("carry", "cf")
    operation = "add" if adds else "sub"
    out.write(target, out.let("r", cut(f"({operation} ({operation} a b) (from_i32 carry))", bits)))
    out.extend((flags.addition if adds else flags.subtraction)(bits, True))


@translates("and", "or", "xor", "test")
def _logic(out: Emitter, target: Operand, source: Operand) -> None:
    bits = _operands(out, target, source)
    out.let("r", "(and a b)" if out.name == "test" else f"({out.name} a b)")
    if out.name != "test":
        out.write(target, "r")
    out.extend(flags.logic(bits))


@translates("inc", "dec")
def _count(out: Emitter, target: Operand) -> None:
    step, bits = (1 if out.name == "inc" else -1), out.size(target.bits)
    out.will_modify(target)
    out.let("a", out.read(target))
    out.write(target, out.let("r", cut(f"(add a {step})", bits)))
    overflow = f"(eq {'r' if step == 1 else 'a'} {1 << bits - 1})"
    out.extend(flags.result(bits, "cf", overflow, bit("(xor a r)", 4)))


@translates("neg")
def _negate(out: Emitter, target: Operand) -> None:
    bits = out.size(target.bits)
    out.will_modify(target)
    out.let("a", 0)
    out.let("b", out.read(target))
    out.write(target, out.let("r", cut("(sub a b)", bits)))
    out.extend(flags.subtraction(bits))


@translates("not")
def _invert(out: Emitter, target: Operand) -> None:
    out.size(target.bits)
    out.will_modify(target)
    out.write(target, f"(xor {out.read(target)} -1)")


def _widen(value: str, bits: int, is_signed: bool) -> str:
    return (
        f"(i64.extend_i32_s {signed(value, bits)})" if is_signed else f"(i64.extend_i32_u {value})"
    )


def high_product(bits: int, is_signed: bool) -> str:
    """Of `a` and `b`. It must be all of a `let`."""
    if bits == 64:
        return f"(i64.mul_wide_{'us'[is_signed]} a b) (local.set $spare) (drop) {SPARE}"
    product = f"(i64.mul {_widen('a', bits, is_signed)} {_widen('b', bits, is_signed)})"
    return cut(f"(wrap_i64 (i64.shr_u {product} {bits}L))", bits)


@translates("mul", "imul")
def _multiply(out: Emitter, *operands: Operand) -> None:
    bits, is_signed = out.size(operands[0].bits), out.name == "imul"
    low, high = _HALVES[bits]
    left, right = (low, *operands)[-2:]
    out.let("a", out.read(left))
    out.let("b", out.read(right, bits))
    out.let("t", high_product(bits, is_signed))
    out.write(low if len(operands) == 1 else operands[0], out.let("r", cut("(mul a b)", bits)))
    if len(operands) == 1:
        out.write(high, "t")
    no_more = cut(f"(shr_s {signed('r', bits)} {bits - 1})", bits) if is_signed else "0"
    out.extend(flags.result(bits, f"(ne t {no_more})", "cf"))


@translates("div", "idiv")
def _divide(out: Emitter, divisor: Operand) -> None:
    bits, is_signed = out.size(divisor.bits), out.name == "idiv"
    low, high = _HALVES[bits]
    for name, operand in (("b", divisor), ("a", low), ("t", high)):
        out.let(name, out.read(operand))
    if bits == 64:
        _long_quotient(out, is_signed)
    else:
        _short_quotient(out, bits, is_signed)
    out.write(low, "r")
    out.write(high, "(sub a (mul r b))")
    out.extend(flags.logic(bits))  # undefined, so the old ones need not be kept


def _short_quotient(out: Emitter, bits: int, is_signed: bool) -> None:
    """Of `t` and `a` over `b`, into `r`."""
    out.let("q2", _widen("b", bits, is_signed))
    out.let("q1", f"(i64.or (i64.shl {_widen('t', bits, is_signed)} {bits}L) (i64.extend_i32_u a))")
    quotient = f"(i64.div_{'us'[is_signed]} q1 q2)"
    if out.dialect.careful:  # other code may leave these to WebAssembly's own traps
        impossible = f"(and (i64.eq q1 {-1 << 63}L) (i64.eq q2 -1L))"
        out.fail_if(f"(or (i64.eqz q2) {impossible})", Reason.EXCEPTION, Vector.DIVIDE)
    out.let("r", cut(f"(wrap_i64 {out.let('q1', quotient)})", bits))
    out.fail_if(f"(i64.ne q1 {_widen('r', bits, is_signed)})", Reason.EXCEPTION, Vector.DIVIDE)


def _long_quotient(out: Emitter, is_signed: bool) -> None:
    """The same for 64 bits, where only a dividend that fits in `a` is quick."""
    operands = f"t a b {is_signed:d}I"
    is_long = "1I" if out.dialect.careful else f"(ne t {'(shr_s a 63)' if is_signed else 0})"
    out.fail_if(
        rarely(is_long, f"(call $quotient_overflows {operands})", "0I", "i32"),
        Reason.EXCEPTION,
        Vector.DIVIDE,
    )
    quickly = f"(div_{'us'[is_signed]} a b)"
    out.do(f"{rarely(is_long, f'(call $long_quotient {operands})', quickly, 'i64')} (set $r)")


@translates("cmpxchg")
def _compare_exchange(out: Emitter, target: Operand, source: Operand) -> None:
    bits = out.size(target.bits)
    accumulator = _HALVES[bits][0]
    out.will_modify(target)
    out.let("a", out.read(accumulator))
    out.let("b", out.read(target))
    out.let("r", cut("(sub a b)", bits))
    out.write(target, f"(select {out.read(source)} b (eqz r))", when="(eqz r)")
    out.write(accumulator, "b", when="(ne r 0)")
    out.extend(flags.subtraction(bits))


@translates("cmpxchg8b", "cmpxchg16b")
def _compare_exchange_pair(out: Emitter, target: Operand) -> None:
    bits = out.size(32 if out.name == "cmpxchg8b" else 64)
    low, high = _HALVES[bits]
    halves = (("a", target.place, low, "bx"), ("b", target.place.plus(bits // 8), high, "cx"))
    out.will_modify(target)
    for name, place, _, _ in halves:
        out.let(name, out.load(place, bits))
    out.let("carry", f"(i32.and (eq a {out.read(low)}) (eq b {out.read(high)}))")
    for name, place, _, new in halves:
        out.store(place, bits, f"(select {out.read(low._replace(name=new))} {name} carry)")
    for name, _, register, _ in halves:
        out.write(register, name, when="(i32.eqz carry)")
    out.extend(flags.only(zf="carry"))
