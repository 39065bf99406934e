"""BMI, AES and carry-less products: later than SSE4.2, but the emulated `cpuid` offers them."""

from tgen.emulator.engines.wasm.decoder import Operand
from tgen.emulator.engines.wasm.emitter import Emitter, translates
from tgen.emulator.engines.wasm.instructions import flags
from tgen.emulator.engines.wasm.instructions.arithmetic import high_product
from tgen.emulator.engines.wasm.instructions.vectors import both, write


def _low_bits(value: str, count: str) -> str:
    return f"(select (and {value} (sub (shl 1 {count}) 1)) {value} (lt_u {count} @))"


_START = "(and b 255)"
_FROM_START = f"(select (shr_u a b) 0 (lt_u {_START} @))"
_BITWISE = {  # the result from `a` and `b`; and CF, if it sets the flags. `@` is the width.
    "andn": ("(and (xor a -1) b)", "0I"),
    "bextr": (_low_bits(_FROM_START, "(and (shr_u b 8) 255)"), "0I"),
    "bzhi": (_low_bits("a", _START), f"(ge_u {_START} @)"),
    "blsi": ("(and a (sub 0 a))", "(ne a 0)"),
    "blsr": ("(and a (sub a 1))", "(eqz a)"),
    "blsmsk": ("(xor a (sub a 1))", "(eqz a)"),
    "rorx": ("(rotr a b)", ""),
    "sarx": ("(shr_s a b)", ""),
    "shlx": ("(shl a b)", ""),
    "shrx": ("(shr_u a b)", ""),
}
AES = ("aesenc", "aesenclast", "aesdec", "aesdeclast", "aesimc", "aeskeygenassist")


@translates(*_BITWISE)
def _bitwise(out: Emitter, target: Operand, *sources: Operand) -> None:
    bits = out.size(target.bits)
    value, carry = (each.replace("@", str(bits)) for each in _BITWISE[out.name])
    for name, source in zip("ab", sources, strict=False):
        out.let(name, out.read(source, bits))
    out.write(target, out.let("r", value))
    if carry:
        out.extend(flags.result(bits, carry, "0I"))


@translates("mulx")
def _multiply(out: Emitter, high: Operand, low: Operand, source: Operand) -> None:
    bits = out.size(high.bits)
    out.let("a", out.read(high._replace(name="dx")))
    out.let("b", out.read(source))
    out.write(low, "(mul a b)")
    out.write(high, out.let("t", high_product(bits, is_signed=False)))


@translates("pdep", "pext")
def _move_bits(out: Emitter, target: Operand, source: Operand, chosen: Operand) -> None:
    """`t` is each chosen bit in turn, and `n` each low bit."""
    out.size(target.bits)
    for name, value in (("a", out.read(source)), ("b", out.read(chosen)), ("r", 0), ("n", 1)):
        out.let(name, value)
    old, new = ("n", "t") if out.name == "pdep" else ("t", "n")
    with out.repeat("(ne b 0)"):
        out.let("t", "(and b (sub 0 b))")
        out.let("r", f"(select (or r {new}) r (ne (and a {old}) 0))")
        out.let("b", "(xor b t)")
        out.let("n", "(shl n 1)")
    out.write(target, "r")


@translates(*AES)
def _cipher(out: Emitter, target: Operand, source: Operand, number: Operand | None = None) -> None:
    both(out, target, source)
    constant = number.value & 255 if number else 0
    write(out, target, f"(call $aes {AES.index(out.name)} v1 v2 {constant})")


@translates("pclmulqdq")
def _carryless(out: Emitter, target: Operand, source: Operand, halves: Operand) -> None:
    both(out, target, source)
    half = "(i64x2.extract_lane #{} {})".format
    operands = f"{half(halves.value & 1, 'v1')} {half(halves.value >> 4 & 1, 'v2')}"
    write(out, target, f"(call $carryless {operands})")
