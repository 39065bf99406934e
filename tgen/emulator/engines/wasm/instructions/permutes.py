"""What AVX and AVX2 add to SSE, FMA apart: moving elements between lanes, and under masks."""

from contextlib import nullcontext

from tgen.emulator.engines.wasm.addresses import EffectiveAddress, resized
from tgen.emulator.engines.wasm.code import ZEROS
from tgen.emulator.engines.wasm.decoder import Operand
from tgen.emulator.engines.wasm.emitter import Emitter, UnsupportedError, translates
from tgen.emulator.engines.wasm.instructions import lanes
from tgen.emulator.engines.wasm.instructions.lanes import count, read, write_results
from tgen.emulator.engines.wasm.instructions.vectors import (
    INTEGERS,
    SIZES,
    every,
    place_of,
    shuffle,
)
from tgen.emulator.engines.wasm.state import SCRATCH

_BROADCASTS = {f"vpbroadcast{letter}": size for letter, size in SIZES.items()}
_BROADCASTS |= {"vbroadcastss": 4, "vbroadcastsd": 8, "vbroadcastf128": 16, "vbroadcasti128": 16}
_INDEXES = 64
"""Where a gather's are in the scratch area."""


def element_size(name: str) -> int:
    """Of a name that ends as `vpermd`, `vpermq`, `vpermps` or `vpermpd` does."""
    return 8 if name.endswith(("q", "pd")) else 4


@translates(*_BROADCASTS)
def _broadcast(out: Emitter, target: Operand, source: Operand) -> None:
    size = _BROADCASTS[out.name]
    if source.kind == "register":
        value = f"({INTEGERS[size]}.splat {out.read(source)})"
    elif source.kind == "xmm":
        value = shuffle(size, [0], read(out, source, 0))
    else:
        with (
            out.only_if(f"(i64.ne {lanes.mask_of(out, target.bits)} 0L)")
            if out.mask
            else nullcontext()
        ):
            operation = f"v128.load{8 * size}_splat" if size < 16 else ""
            value = out.let("v1", out.load(place_of(source), 8 * size, operation))
    lanes.write(out, target, [out.let("v1", value)] * count(target))


@translates("vinsertf128", "vinserti128")
def _insert(out: Emitter, target: Operand, rest: Operand, source: Operand, where: Operand) -> None:
    write_results(
        out,
        target,
        2,
        lambda n: read(out, source, 0) if n == where.value & 1 else read(out, rest, n),
    )


@translates("vextractf128", "vextracti128")
def _extract(out: Emitter, target: Operand, source: Operand, which: Operand) -> None:
    write_results(out, target, 1, lambda _: read(out, source, which.value & 1))


@translates("vperm2f128", "vperm2i128")
def _choose_lanes(out: Emitter, target: Operand, a: Operand, b: Operand, order: Operand) -> None:
    choices = [out.let(f"v{n + 1}", read(out, (a, b)[n // 2], n % 2)) for n in range(4)]
    fields = (order.value, order.value >> 4)
    lanes.write(out, target, [ZEROS if each & 8 else choices[each & 3] for each in fields])


def _bytes_of(indexes: str, size: int) -> str:
    """From a vector of elements' numbers, those of their bytes."""
    firsts = shuffle(1, (byte // size * size for byte in range(16)), indexes)
    within = " ".join(f"#{byte % size}" for byte in range(16))
    return f"(i8x16.add (i8x16.shl {firsts} {size.bit_length() - 1}) (v128.const i8x16 {within}))"


@translates("vpermq", "vpermpd", "vpermd", "vpermps")
def _permute(out: Emitter, target: Operand, first: Operand, second: Operand) -> None:
    source = first if second.kind == "number" else second
    out.let("v1", read(out, source, 0))
    out.let("v2", read(out, source, 1))

    def result(lane: int) -> str:
        if second.kind == "number":
            return shuffle(8, (second.value >> 4 * lane + at & 3 for at in (0, 2)), "v1", "v2")
        out.let("v3", _bytes_of(f"(v128.and {read(out, first, lane)} {every(4, 7)})", 4))
        return f"(v128.or (i8x16.swizzle v1 v3) (i8x16.swizzle v2 (v128.xor v3 {every(1, 16)})))"

    write_results(out, target, 2, result)


@translates("vpermilps", "vpermilpd")
def _permute_within(out: Emitter, target: Operand, source: Operand, order: Operand) -> None:
    size = element_size(out.name)

    def result(lane: int) -> str:
        out.let("v1", read(out, source, lane))
        if order.kind == "number" and size == 4:
            return shuffle(4, (order.value >> at & 3 for at in (0, 2, 4, 6)), "v1")
        if order.kind == "number":
            return shuffle(8, (order.value >> 2 * lane + at & 1 for at in (0, 1)), "v1")
        indexes = f"(i64x2.shr_u {read(out, order, lane)} {size // 8})"
        out.let("v2", f"(v128.and {indexes} {every(size, 16 // size - 1)})")
        return f"(i8x16.swizzle v1 {_bytes_of('v2', size)})"

    write_results(out, target, count(target), result)


@translates("vpblendd")
def _blend(out: Emitter, target: Operand, a: Operand, b: Operand, choice: Operand) -> None:
    def result(lane: int) -> str:
        chosen = (at + 4 * (choice.value >> 4 * lane + at & 1) for at in range(4))
        return shuffle(4, chosen, read(out, a, lane), read(out, b, lane))

    write_results(out, target, count(target), result)


@translates("vpsllvd", "vpsllvq", "vpsrlvd", "vpsrlvq", "vpsravd")
def _shift_each(out: Emitter, target: Operand, source: Operand, counts: Operand) -> None:
    bits = out.size(8 * element_size(out.name))
    shape, operation = (
        INTEGERS[bits // 8],
        {"ll": "shl", "rl": "shr_u", "ra": "shr_s"}[out.name[3:5]],
    )
    beyond = f"(shr_s a {bits - 1})" if operation == "shr_s" else "0"
    for lane in range(count(target)):
        out.let("v2", read(out, counts, lane))
        out.let("v1", read(out, source, lane))
        for at in range(128 // bits):
            out.let("a", f"({shape}.extract_lane #{at} v1)")
            out.let("n", f"({shape}.extract_lane #{at} v2)")
            value = f"(select ({operation} a n) {beyond} (lt_u n {bits}))"
            out.let("v1", f"({shape}.replace_lane #{at} v1 {value})")
        out.let(f"lane{lane}", "v1")
    out.size(32)
    lanes.write(out, target, [f"lane{lane}" for lane in range(count(target))])


def _from_scratch(lane: int) -> str:
    return f"(v128.load offset={SCRATCH + 16 * lane} 0)"


@translates("vmaskmovps", "vmaskmovpd", "vpmaskmovd", "vpmaskmovq")
def _move_chosen(out: Emitter, target: Operand, choice: Operand, source: Operand) -> None:
    size, stores = element_size(out.name), target.kind != "xmm"
    out.let("q1", lanes.signs(out, choice, size))
    lanes.to_scratch(out, [read(out, source, n) if stores else ZEROS for n in range(count(choice))])
    where = lanes.in_a_row(out, target if stores else source, size)
    lanes.move_chosen(out, size, where, stores=stores)
    if not stores:
        write_results(out, target, count(target), _from_scratch)


@translates(*(f"vgather{index}p{kind}" for index in "dq" for kind in "sd"))
@translates(*(f"vpgather{index}{kind}" for index in "dq" for kind in "dq"))
def _gather(out: Emitter, target: Operand, source: Operand, choice: Operand) -> None:
    if source.kind != "gather":
        raise UnsupportedError
    size, index_size = element_size(out.name), SIZES[out.name.partition("gather")[2][0]]
    indexes = source._replace(kind="xmm")
    elements = min(target.bits // size, source.bits // index_size) // 8
    lanes.to_scratch(out, [read(out, target, lane) for lane in range(count(target))])
    lanes.to_scratch(out, [read(out, indexes, lane) for lane in range(count(indexes))], _INDEXES)
    if elements * size == 8:
        out.do(f"(i64.store offset={SCRATCH + 8} 0 0L)")
    out.let("q1", f"(i64.and {lanes.signs(out, choice, size)} {(1 << elements) - 1}L)")

    def where(n: str) -> EffectiveAddress:
        load = "i64.load" if index_size == 8 else "i64.load32_s"
        index = f"({load} offset={SCRATCH + _INDEXES} (mul {n} {index_size}))"
        return source.place._replace(index=resized(out.let("q2", index), 64, out.bits))

    lanes.move_chosen(out, size, where, stores=False)
    write_results(out, target, count(target), _from_scratch)
    lanes.write(out, choice, [ZEROS])
