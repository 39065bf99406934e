"""FMA: a product and a sum, rounded once.

wasmtime is set to make `relaxed_madd` fused on every host. Which NaN it passes on is not defined,
so those go to binaries/softfloat.
"""

from tgen.emulator.engines.wasm.decoder import Operand
from tgen.emulator.engines.wasm.emitter import Emitter, rarely, translates
from tgen.emulator.engines.wasm.instructions import lanes
from tgen.emulator.engines.wasm.instructions.sse import FORMS, Lanes
from tgen.emulator.engines.wasm.instructions.vectors import SHAPES, shuffle
from tgen.emulator.engines.wasm.state import peek

_SUBTRACTED = {"add": 0b0000, "sub": 0b1111, "addsub": 0b0101, "subadd": 0b1010}
"""A bit for each element from whose product the third operand is taken away."""
_NAMES = {
    f"vf{sign}m{name}{order}{form}": (bool(sign), subtracted, order)
    for sign in ("", "n")
    for name, subtracted in _SUBTRACTED.items()
    for order in ("132", "213", "231")
    for form in FORMS
}


@translates(*_NAMES)
def _fuse(out: Emitter, *operands: Operand) -> None:
    target, elements = operands[0], Lanes(out)
    is_negated, subtracted, order = _NAMES[out.name]
    shape, count = SHAPES[elements.kind], 16 // elements.size
    routine = "fused_singles" if elements.kind == "f32" else "fused_doubles"
    slowly = f"(call ${routine} v1 v2 v3 {is_negated:d} {subtracted} {peek('mxcsr')})"
    chosen = (at + count * (subtracted >> at & 1) for at in range(count))
    addend = {0: "v3", 0b1111: f"({shape}.neg v3)"}.get(subtracted)
    addend = addend or shuffle(elements.size, chosen, "v3", f"({shape}.neg v3)")
    quickly = f"({shape}.relaxed_madd {f'({shape}.neg v1)' if is_negated else 'v1'} v2 {addend})"

    def result(lane: int) -> str:
        for name, digit in zip(("v1", "v2", "v3"), order, strict=True):
            source = operands[int(digit) - 1]
            if elements.scalar:
                out.let(name, elements.to_vector(elements.read(source)))
            else:
                out.let(name, lanes.read(out, source, lane))
        if out.dialect.soft:
            return elements.from_vector(slowly)
        value = out.let(elements.result if elements.scalar else "v4", elements.from_vector(quickly))
        nans = f"({elements.shape}.ne {value} {value})"
        any_nan = nans if elements.scalar else f"(v128.any_true {nans})"
        return rarely(any_nan, elements.from_vector(slowly), value, elements.type)

    if elements.scalar:
        elements.write(target, result(0))
        lanes.set_upper_lanes(out, target.value)
    else:
        lanes.write_results(out, target, lanes.count(target), result)
