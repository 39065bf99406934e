"""`movs`, `stos`, `lods`, `cmps` and `scas`, alone and repeated."""

from tgen.emulator.engines.wasm.addresses import EffectiveAddress
from tgen.emulator.engines.wasm.decoder import Operand
from tgen.emulator.engines.wasm.emitter import Emitter, UnsupportedError, cut, translates
from tgen.emulator.engines.wasm.instructions import flags
from tgen.emulator.engines.wasm.state import number, peek, poke

_WHILE_UNEQUAL, _WHILE_EQUAL = 0xF2, 0xF3
NAMES = [name + size for name in ("movs", "stos", "lods", "cmps", "scas") for size in "bwdq"]


@translates(*NAMES)
def string(out: Emitter, first: Operand, second: Operand) -> None:
    if "other" in (first.kind, second.kind):
        raise UnsupportedError
    bits, compares, word = out.size(first.bits), out.name[:4] in ("cmps", "scas"), f"i{out.bits}"
    pointers = [each.place.base for each in (first, second) if each.kind == "memory"]
    forward, back = (number(sign * bits // 8, out.bits) for sign in (1, -1))
    out.let("stride", f"(select {forward} {back} (i32.gt_s {peek('direction')} 0I))")

    def step() -> None:
        if compares:
            out.let("a", out.read(first))
            out.let("b", out.read(second))
        else:
            out.write(first, out.read(second))
        for name in pointers:
            out.set(name, f"({word}.add {name} stride)")

    repeats = [each for each in out.prefixes if each in (_WHILE_EQUAL, _WHILE_UNEQUAL)]
    if not repeats:
        step()
    else:
        any_left = f"({word}.ne cx {number(0, out.bits)})"
        out.let("carry", any_left)
        out.let("b", out.let("a", 0))
        if first.kind == "memory" and not compares and not out.dialect.careful:
            _in_vectors(out, first, second, pointers)
        with out.repeat(any_left):
            if out.dialect.careful:
                out.do(" ".join(poke(name, name, out.bits) for name in ("cx", *pointers)))
            step()
            out.advance("cx", -1)
            if compares:
                out.do(f"(br_if $done ({'eq' if repeats[-1] == _WHILE_UNEQUAL else 'ne'} a b))")
    if compares:
        out.let("r", cut("(sub a b)", bits))
        out.extend(flags.subtraction(bits, when="carry" if repeats else ""))


def _in_vectors(out: Emitter, target: Operand, source: Operand, pointers: list[str]) -> None:
    """Do the most of a forward copy or fill 16 bytes at a time, where that comes to the same."""
    copies, word = source.kind == "memory", f"i{out.bits}"
    fits = f"({word}.gt_s stride {number(0, out.bits)})"
    if copies:
        distance = f"({word}.sub di {source.place.value(out.layout)})"
        fits = f"(i32.and {fits} ({word}.ge_u {distance} {number(16, out.bits)}))"
    else:
        out.let("v1", f"(i{target.bits}x{128 // target.bits}.splat {out.read(source)})")
    with out.only_if(fits):
        for size in (128, 16):
            count = 8 * size // target.bits
            with out.repeat(f"({word}.ge_u cx {number(count, out.bits)})"):
                for at in range(0, size, 16):
                    value = out.load(source.place.plus(at), 128) if copies else "v1"
                    out.store(EffectiveAddress("di", at), 128, value)
                for name in pointers:
                    out.advance(name, size)
                out.advance("cx", -count)
