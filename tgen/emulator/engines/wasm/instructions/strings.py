"""`movs`, `stos`, `lods`, `cmps` and `scas`, alone and repeated."""

from tgen.emulator.engines.wasm.code import Place
from tgen.emulator.engines.wasm.decoder import Operand
from tgen.emulator.engines.wasm.emitter import Emitter, UnsupportedError, cut, translates
from tgen.emulator.engines.wasm.instructions import flags
from tgen.emulator.engines.wasm.state import peek, poke

_WHILE_UNEQUAL, _WHILE_EQUAL = 0xF2, 0xF3
_FILLS = {8: "i8x16.splat", 16: "i16x8.splat", 32: "i32x4.splat"}
NAMES = [name + size for name in ("movs", "stos", "lods", "cmps", "scas") for size in "bwd"]


@translates(*NAMES)
def string(out: Emitter, first: Operand, second: Operand) -> None:
    if "other" in (first.kind, second.kind):
        raise UnsupportedError
    bits, compares = first.bits, out.name[:4] in ("cmps", "scas")
    pointers = [each.place.registers for each in (first, second) if each.kind == "memory"]
    out.let("p", f"(mul {peek('direction')} {bits // 8})")

    def step() -> None:
        if compares:
            out.let("a", out.read(first))
            out.let("b", out.read(second))
        else:
            out.write(first, out.read(second))
        for name in pointers:
            out.let(name, f"(add {name} p)")

    repeats = [each for each in out.prefixes if each in (_WHILE_EQUAL, _WHILE_UNEQUAL)]
    if not repeats:
        step()
    else:
        out.let("n", "ecx")
        out.let("b", out.let("a", 0))
        if first.kind == "memory" and not compares and not out.dialect.careful:
            _in_vectors(out, first, second, pointers)
        with out.repeat("ecx"):
            if out.dialect.careful:
                out.do(" ".join(poke(name, name) for name in ("ecx", *pointers)))
            step()
            out.let("ecx", "(sub ecx 1)")
            if compares:
                out.do(f"(br_if $done ({'eq' if repeats[-1] == _WHILE_UNEQUAL else 'ne'} a b))")
    if compares:
        out.let("r", cut("(sub a b)", bits))
        out.extend(flags.subtraction(bits, when="n" if repeats else ""))


def _in_vectors(out: Emitter, target: Operand, source: Operand, pointers: list[str]) -> None:
    """Do the most of a forward copy or fill 16 bytes at a time, where that comes to the same."""
    count, copies = 128 // target.bits, source.kind == "memory"
    apart = f"(ge_u (sub {target.place} {source.place}) 16)" if copies else "1"
    out.let("t", f"(select {count - 1} -1 (and (gt_s p 0) {apart}))")
    with out.repeat("(gt_u ecx t)"):
        value = out.load(source.place, 128) if copies else f"({_FILLS[target.bits]} eax)"
        out.store(Place("edi"), 128, value)
        for name in pointers:
            out.let(name, f"(add {name} 16)")
        out.let("ecx", f"(sub ecx {count})")
