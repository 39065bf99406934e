"""The instructions of AVX and AVX2 that are SSE's, with another source and perhaps more lanes."""

from tgen.emulator.engines.wasm.code import ZEROS
from tgen.emulator.engines.wasm.decoder import REGISTERS, Operand
from tgen.emulator.engines.wasm.emitter import HANDLERS, Emitter, translates
from tgen.emulator.engines.wasm.instructions import (
    extensions,
    flags,
    lanes,
    packed,
    sse,
    vectors,
)
from tgen.emulator.engines.wasm.instructions.lanes import XA, XB, part
from tgen.emulator.engines.wasm.instructions.vectors import SIZES, every, shuffle
from tgen.emulator.engines.wasm.state import peek

_MODULES = [each.__name__ for each in (packed, sse, vectors)]
SSE_NAMES = {f"v{name}": name for name, each in HANDLERS.items() if each.__module__ in _MODULES}
SSE_NAMES |= {f"v{name}": name for name in (*extensions.AES, "pclmulqdq")}
_SIGNALLING = "eq_os lt_oq le_oq unord_s neq_us nlt_uq nle_uq ord_s eq_us nge_uq ngt_uq false_os"
_SIGNALLING += " neq_os ge_oq gt_oq true_us"
SSE_NAMES |= {  # they differ only in the exceptions that they record
    f"vcmp{name}{form}": f"cmp{usual}{form}"
    for name, usual in zip(_SIGNALLING.split(), sse.PREDICATES, strict=True)
    for form in sse.FORMS
}

_BITS_A_LANE = {"shufpd": 2, "blendpd": 2, "blendps": 4, "mpsadbw": 3}
"""Of an immediate, where each lane has its own."""
_SHIFTS = ("psll", "psrl", "psra")
_READ_ONLY = ("comis", "ucomis", "pcmpestr", "pcmpistr", "maskmov")
_NARROWING = ("vcvtpd2ps", "vcvtpd2dq", "vcvttpd2dq")
_WIDENING = {"vcvtps2pd": 8, "vcvtdq2pd": 8} | {
    name: 16 * SIZES[name[-2]] // SIZES[name[-1]]
    for name in SSE_NAMES
    if name[1:7] in ("pmovsx", "pmovzx")
}
"""With the bytes that make a lane."""


def _as_sse(out: Emitter, *operands: Operand) -> None:
    name, out.name = out.name, SSE_NAMES[out.name]
    HANDLERS[out.name](out, *operands)
    out.name = name


@translates(*SSE_NAMES)
def lane_by_lane(out: Emitter, target: Operand, *sources: Operand) -> None:
    name = SSE_NAMES[out.name]
    if name[:3] == "cmp" and sources[-1].kind == "number":
        out.name = f"vcmp{list(sse.PREDICATES)[sources[-1].value & 15]}{name[-2:]}"
        sources = sources[:-1]
    if name.startswith(_READ_ONLY) or target.kind == "register" or target.bits < 128:
        _as_sse(out, part(out, target, 0, XA), *(part(out, each, 0) for each in sources))
        if name.endswith("strm"):
            lanes.set_upper_lanes(out, 0)
        return
    sources = tuple(lanes.fetched(out, each) for each in sources)
    if target.bits == 128 and target.kind == "xmm" and target.value < 16 and not out.mask:
        _one_lane(out, name, target, sources, 0)
        vectors.copy(out, target, XA)  # with its views, which keep scalar code quick
        lanes.set_upper_lanes(out, target.value)
    else:
        lanes.write_results(
            out, target, lanes.count(target), lambda n: _one_lane(out, name, target, sources, n)
        )


def _one_lane(
    out: Emitter, name: str, target: Operand, sources: tuple[Operand, ...], lane: int
) -> str:
    """Into `XA`, which starts as the source that SSE's form takes from its target."""
    first, *rest = sources
    if len(sources) > 1 and (rest[0].kind != "number" or name.startswith(_SHIFTS)):
        if (start := part(out, first, lane, XA)) != XA:
            vectors.copy(out, XA, start)
    else:
        vectors.write(out, XA, ZEROS)
        first, rest = Operand("other"), list(sources)
    operands = [XA]
    for each in rest:
        if each.kind == "number":
            operands.append(each._replace(value=each.value >> lane * _BITS_A_LANE.get(name, 0)))
        elif each == first:
            operands.append(XA)
        elif len(operands) == 2 and each.kind == "xmm":  # a blend's choice
            choice = each._replace(value=each.value % (out.bits // 4))  # which Capstone does not do
            operands.append(each._replace(name=lanes.read(out, choice, lane)))
        else:
            operands.append(part(out, each, lane if each.bits == target.bits else 0))
    _as_sse(out, *operands)
    return XA.name


def _piece(out: Emitter, source: Operand, start: int, size: int) -> Operand:
    if source.kind == "memory":
        return source._replace(bits=8 * size, place=source.place.plus(start))
    vectors.write(out, XB, shuffle(1, range(start, start + size), lanes.read(out, source, 0)))
    return XB


@translates(*_WIDENING, "vcvtph2ps")
def _widen(out: Emitter, target: Operand, source: Operand) -> None:
    def result(lane: int) -> str:
        size = _WIDENING.get(out.name, 8)
        piece = _piece(out, source, lane * size, size)
        if out.name == "vcvtph2ps":
            return f"(call $from_halves {vectors.read(out, piece)})"
        _as_sse(out, XA, piece)
        return XA.name

    lanes.write_results(out, target, lanes.count(target), result)


@translates(*_NARROWING, "vcvtps2ph")
def _narrow(out: Emitter, target: Operand, source: Operand, control: Operand | None = None) -> None:
    halves = [ZEROS, ZEROS]
    for lane in range(lanes.count(source)):
        if control is None:
            _as_sse(out, XA, part(out, source, lane))
        else:
            mode = peek("mxcsr")
            if not control.value & 4:
                mode = f"(or (and {mode} {~0x6000}) {(control.value & 3) << 13})"
            out.let(XA.name, f"(call $to_halves {lanes.read(out, source, lane)} {mode})")
        halves[lane] = out.let(f"lane{lane}", XA.name)
    out.let("lane0", shuffle(8, (0, 2), *halves))
    if target.kind == "memory":
        vectors.write(out, target._replace(bits=source.bits // 2), "lane0")
    else:
        lanes.write(out, target, ["lane0"])


@translates("vpmovmskb", "vmovmskps", "vmovmskpd")
def _gather_signs(out: Emitter, target: Operand, source: Operand) -> None:
    size = {"b": 1, "s": 4, "d": 8}[out.name[-1]]
    out.write(target._replace(bits=32), f"(wrap_i64 {lanes.signs(out, source, size)})")


@translates("vptest", "vtestps", "vtestpd")
def _test(out: Emitter, first: Operand, second: Operand) -> None:
    tested = {"t": every(8, -1), "s": every(4, 1 << 31), "d": every(8, 1 << 63)}[out.name[-1]]
    out.let("v4", out.let("v5", ZEROS))
    for lane in range(lanes.count(first)):
        out.let("v2", f"(v128.and {lanes.read(out, second, lane)} {tested})")
        for name, operation in (("v4", "and"), ("v5", "andnot")):
            out.let(name, f"(v128.or {name} (v128.{operation} v2 {lanes.read(out, first, lane)}))")
    none = "(eqz (v128.any_true {}))".format
    out.extend(flags.cleared_but(zf=none("v4"), cf=none("v5")))


@translates("vzeroupper", "vzeroall")
def _clear(out: Emitter) -> None:
    for register in range(out.bits // 4):
        lanes.set_upper_lanes(out, register)
        if out.name == "vzeroall":
            vectors.write(out, REGISTERS[f"xmm{register}"], ZEROS)
    out.let("uppers", 0)
