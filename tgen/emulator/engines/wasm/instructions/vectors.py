"""Operands in XMM and MMX registers, and the instructions that only move their bits.

Scalar code works on a view of its register's low lane, and so pays for merging that into the rest
only where the whole register is read.
"""

from collections.abc import Iterable

from tgen.emulator.engines.decoding import FLAT_SEGMENTS, REX
from tgen.emulator.engines.wasm.addresses import EffectiveAddress, resized
from tgen.emulator.engines.wasm.code import ZEROS, Statement, let
from tgen.emulator.engines.wasm.decoder import REGISTERS, Operand
from tgen.emulator.engines.wasm.emitter import Emitter, UnsupportedError, bit, translates
from tgen.emulator.engines.wasm.instructions import strings

SHAPES = {"f32": "f32x4", "f64": "f64x2"}
INTEGERS = {1: "i8x16", 2: "i16x8", 4: "i32x4", 8: "i64x2"}
"""By the bytes in a lane."""
SIZES = {"b": 1, "w": 2, "d": 4, "q": 8}

_KEEP_APART = "(drop (i32.atomic.load 0))"
"""Else wasmtime joins a load with the next sum by swapping its operands, and so their NaNs."""
_LOADS = {16: "v128.load16_splat", 32: "v128.load32_zero", 64: "v128.load64_zero", 128: "v128.load"}


def scalar_kind(suffix: str) -> str:
    """Of a name that ends as `addss` and `addpd` do."""
    return "f32" if suffix[-1] == "s" else "f64"


def place_of(operand: Operand) -> EffectiveAddress:
    if operand.kind != "memory":
        raise UnsupportedError
    return operand.place


def read(out: Emitter, source: Operand, bits: int = 0) -> str:
    """`bits` is how much it reads of memory, where capstone's width cannot be trusted."""
    if source.kind == "xmm":
        return source.name
    if source.kind == "mm":
        with out.in_state():
            return out.let(f"mm{source.value}", f"(call $read_mmx {source.value})")
    bits = bits or source.bits
    return out.load(place_of(source), bits, _LOADS[bits])


def write(out: Emitter, target: Operand, value: str) -> None:
    if target.kind == "xmm":
        out.let(target.name, value)
        out.extend(views(target.name))
    elif target.kind == "mm":
        out.let("v1", value)
        with out.in_state():
            out.do(f"(call $write_mmx {target.value} v1)")
    elif target.bits == 64:
        out.store(place_of(target), 64, f"(f64x2.extract_lane #0 {value})", "f64.store")
    else:
        out.store(place_of(target), 128, value)


def views(name: str) -> tuple[Statement, ...]:
    return (
        *(let(f"{name}_{kind}", low(kind, name)) for kind in SHAPES),
        *(let(f"{name}_above_{kind}", name) for kind in SHAPES),
    )


def low(kind: str, vector: str) -> str:
    return f"({SHAPES[kind]}.extract_lane #0 {vector})"


def splat(kind: str, value: str) -> str:
    return f"({SHAPES[kind]}.splat {value})"


def read_low(out: Emitter, source: Operand, kind: str) -> str:
    if source.kind == "xmm":
        return f"{source.name}_{kind}"
    return out.load(place_of(source), int(kind[1:]), f"{kind}.load")


def write_low(out: Emitter, target: Operand, kind: str, value: str, above: str = "") -> None:
    """The other lanes stay, or become those of `above`."""
    if target.kind != "xmm":
        out.store(place_of(target), int(kind[1:]), value, f"{kind}.store")
        return
    name, other = target.name, "f32" if kind == "f64" else "f64"
    out.let(f"{name}_{kind}", value)
    if above:
        out.let(f"{name}_above_{kind}", above)
    out.let(name, f"({SHAPES[kind]}.replace_lane #0 {name}_above_{kind} {name}_{kind})")
    out.let(f"{name}_{other}", low(other, name))
    out.let(f"{name}_above_{other}", name if kind == "f64" else f"{name}_above_f32")


def shuffle(size: int, lanes: Iterable[int], first: str, second: str = "") -> str:
    """Lanes of `size` bytes, numbered through both vectors. The last repeats to fill the result."""
    chosen = list(lanes)
    chosen += chosen[-1:] * (16 // size - len(chosen))
    indexes = " ".join(f"#{lane * size + byte}" for lane in chosen for byte in range(size))
    return f"(i8x16.shuffle {indexes} {first} {second or first})"


def every(size: int, value: int) -> str:
    return f"(v128.const {INTEGERS[size]} {' '.join([f'#{value}'] * (16 // size))})"


def both(out: Emitter, target: Operand, source: Operand, bits: int = 0) -> None:
    """Fills `v1` and `v2`."""
    out.let("v2", read(out, source, bits))
    out.let("v1", read(out, target))


def width(operand: Operand) -> int:
    """In bytes."""
    return 8 if operand.kind == "mm" else 16


@translates("movaps", "movapd", "movups", "movupd", "movdqa", "movdqu", "lddqu")
@translates("movntps", "movntpd", "movntdq", "movntdqa", "movntq")
def copy(out: Emitter, target: Operand, source: Operand) -> None:
    if target.kind == source.kind == "xmm":
        for view in ("", "_f32", "_f64", "_above_f32", "_above_f64"):
            out.let(target.name + view, source.name + view)
    else:
        write(out, target, read(out, source))


@translates("movss", "movsd")
def _move_scalar(out: Emitter, target: Operand, source: Operand) -> None:
    kind = scalar_kind(out.name)
    if "xmm" not in (target.kind, source.kind):
        strings.string(out, target, source)
    elif source.kind == "xmm":
        write_low(out, target, kind, read_low(out, source, kind))
    else:
        write_low(out, target, kind, read_low(out, source, kind), ZEROS)
        out.do(_KEEP_APART)


@translates("movd")
def _move_word(out: Emitter, target: Operand, source: Operand) -> None:
    if any(each.bits == 64 and each.kind != "mm" for each in (target, source)):
        _move_half(out, target, source)
    elif source.kind == "xmm" and target.kind == "memory":
        write_low(out, target, "f32", read_low(out, source, "f32"))
    elif source.kind == "xmm":
        out.write(target, f"(reinterpret_f32 {source.name}_f32)")
    elif source.kind == "mm":
        out.write(target, f"(i32x4.extract_lane #0 {read(out, source)})")
    elif source.kind == "memory":
        write(out, target, read(out, source, 32))
    elif target.kind == "xmm":
        write_low(out, target, "f32", f"(f32.reinterpret_i32 {out.read(source)})", ZEROS)
    else:
        write(out, target, f"(i32x4.replace_lane #0 {ZEROS} {out.read(source)})")


@translates("movq", "movq2dq", "movdq2q")
def _move_half(out: Emitter, target: Operand, source: Operand) -> None:
    if target.kind == "register" and source.kind == "xmm":
        out.write(target, f"(i64.reinterpret_f64 {source.name}_f64)")
    elif target.kind == "register":
        out.write(target, f"(i64x2.extract_lane #0 {read(out, source)})")
    elif source.kind == "register" and target.kind == "xmm":
        write_low(out, target, "f64", f"(f64.reinterpret_i64 {out.read(source)})", ZEROS)
    elif source.kind == "register":
        write(out, target, f"(i64x2.replace_lane #0 {ZEROS} {out.read(source)})")
    elif source.kind == "xmm" and target.kind != "mm":
        write_low(out, target, "f64", read_low(out, source, "f64"), ZEROS)
    else:
        write(out, target, read(out, source, 64))


@translates("movlps", "movlpd")
def _move_low(out: Emitter, target: Operand, source: Operand) -> None:
    value = read_low(out, source, "f64") if source.kind == "xmm" else low("f64", read(out, source))
    write_low(out, target, "f64", value)


@translates("movhps", "movhpd", "movlhps")
def _move_high(out: Emitter, target: Operand, source: Operand) -> None:
    if target.kind == "xmm":
        write(out, target, shuffle(8, (0, 2), target.name, read(out, source, 64)))
    else:
        write_low(out, target, "f64", f"(f64x2.extract_lane #1 {read(out, source)})")


_FIXED_SHUFFLES = {
    "movhlps": (8, (3, 1)),
    "movddup": (8, (2, 2)),
    "movsldup": (4, (4, 4, 6, 6)),
    "movshdup": (4, (5, 5, 7, 7)),
}


@translates(*_FIXED_SHUFFLES)
def _shuffle_fixed(out: Emitter, target: Operand, source: Operand) -> None:
    both(out, target, source)
    write(out, target, shuffle(*_FIXED_SHUFFLES[out.name], "v1", "v2"))


_UNPACKS = {"bw": 1, "wd": 2, "dq": 4, "qdq": 8}
_UNPACKS = {f"punpck{half}{name}": size for half in "lh" for name, size in _UNPACKS.items()}
_UNPACKS |= {f"unpck{half}p{kind}": size for half in "lh" for kind, size in (("s", 4), ("d", 8))}


@translates(*_UNPACKS)
def _interleave(out: Emitter, target: Operand, source: Operand) -> None:
    size = _UNPACKS[out.name]
    count = width(target) // size // 2
    start = count if "ckh" in out.name else 0
    lanes = [start + lane + other for lane in range(count) for other in (0, 16 // size)]
    both(out, target, source)
    write(out, target, shuffle(size, lanes, "v1", "v2"))


@translates("shufps", "shufpd", "pshufd", "pshufw", "pshuflw", "pshufhw")
def _shuffle_by_number(out: Emitter, target: Operand, source: Operand, order: Operand) -> None:
    a, b, c, d = (order.value >> shift & 3 for shift in (0, 2, 4, 6))
    size, lanes, first = {
        "shufps": (4, (a, b, c + 4, d + 4), "v1"),
        "shufpd": (8, (a & 1, 2 + (a >> 1)), "v1"),
        "pshufd": (4, (a, b, c, d), "v2"),
        "pshufhw": (2, (0, 1, 2, 3, a + 4, b + 4, c + 4, d + 4), "v2"),
    }.get(out.name, (2, (a, b, c, d, 4, 5, 6, 7), "v2"))
    both(out, target, source)
    write(out, target, shuffle(size, lanes, first, "v2"))


@translates("pshufb")
def _shuffle_by_vector(out: Emitter, target: Operand, source: Operand) -> None:
    both(out, target, source)
    write(out, target, f"(i8x16.swizzle v1 (v128.and v2 {every(1, 0x7F + width(target))}))")


@translates("palignr")
def _align(out: Emitter, target: Operand, source: Operand, count: Operand) -> None:
    both(out, target, source)
    start, pair = count.value & 255, ("v2", "v1")
    if target.kind == "mm":
        pair = (shuffle(8, (0, 2), *pair), ZEROS)
    elif start > 16:
        start, pair = start - 16, ("v1", ZEROS)
    start = min(start, 16)
    write(out, target, shuffle(1, range(start, start + 16), *pair))


@translates("pslldq", "psrldq")
def _shift_bytes(out: Emitter, target: Operand, count: Operand) -> None:
    steps, value = min(count.value & 255, 16), read(out, target)
    start, pair = (steps, (value, ZEROS)) if "r" in out.name else (16 - steps, (ZEROS, value))
    write(out, target, shuffle(1, range(start, start + 16), *pair))


_BLENDS = {"pblendw": 2, "blendps": 4, "blendpd": 8, "pblendvb": 1, "blendvps": 4, "blendvpd": 8}


@translates(*_BLENDS)
def _blend(
    out: Emitter, target: Operand, source: Operand, choice: Operand = REGISTERS["xmm0"]
) -> None:
    size = _BLENDS[out.name]
    both(out, target, source)
    if choice.kind == "number":
        lanes = (lane + (choice.value >> lane & 1) * 16 // size for lane in range(16 // size))
        write(out, target, shuffle(size, lanes, "v1", "v2"))
    else:
        write(out, target, f"(v128.bitselect v2 v1 ({INTEGERS[size]}.lt_s {choice.name} {ZEROS}))")


@translates("pextrb", "pextrw", "pextrd", "pextrq", "extractps")
def _extract(out: Emitter, target: Operand, source: Operand, index: Operand) -> None:
    size = SIZES.get(out.name[-1], 4)
    lane = index.value % (width(source) // size)
    operation = f"{INTEGERS[size]}.extract_lane{'_u' * (size < 4)}"
    bits = 8 * size if target.kind == "memory" else max(8 * size, 32)
    out.write(target._replace(bits=bits), f"({operation} #{lane} {read(out, source)})")


@translates("pinsrb", "pinsrw", "pinsrd", "pinsrq")
def _insert(out: Emitter, target: Operand, source: Operand, index: Operand) -> None:
    size = SIZES[out.name[-1]]
    lane = index.value % (width(target) // size)
    source = source._replace(bits=8 * size)
    value = f"({INTEGERS[size]}.replace_lane #{lane} {read(out, target)} {out.read(source)})"
    write(out, target, value)


@translates("insertps")
def _insert_single(out: Emitter, target: Operand, source: Operand, control: Operand) -> None:
    both(out, target, source, 32)
    chosen = 4 + (control.value >> 6 & 3 if source.kind == "xmm" else 0)
    lanes = [chosen if lane == control.value >> 4 & 3 else lane for lane in range(4)]
    write(out, target, only_lanes(4, ~control.value, shuffle(4, lanes, "v1", "v2")))


def only_lanes(size: int, chosen: int, vector: str) -> str:
    """The lanes whose bit is clear become zero."""
    masks = " ".join(f"#{-(chosen >> lane & 1)}" for lane in range(16 // size))
    return f"(v128.and {vector} (v128.const {INTEGERS[size]} {masks}))"


_SIGNS = {"pmovmskb": 1, "movmskps": 4, "movmskpd": 8}


@translates(*_SIGNS)
def _gather_signs(out: Emitter, target: Operand, source: Operand) -> None:
    out.write(
        target._replace(bits=32), f"({INTEGERS[_SIGNS[out.name]]}.bitmask {read(out, source)})"
    )


@translates("maskmovq", "maskmovdqu")
def _store_chosen_bytes(out: Emitter, source: Operand, choice: Operand) -> None:
    if out.prefixes.strip(FLAT_SEGMENTS + REX + b"\x66"):  # which its operands would not show
        raise UnsupportedError
    both(out, source, choice)
    out.let("t", "(i8x16.bitmask v2)")
    out.let("n", 0)
    place = EffectiveAddress("di", 0, resized("n", 32, out.bits))
    with out.repeat("(shr_u t n)"):
        with out.only_if(bit("t", "n")):
            out.store(place, 8, "(i8x16.extract_lane_u #0 (i8x16.swizzle v1 (i8x16.splat n)))")
        out.let("n", "(add n 1)")


_LOGIC = {"and": "(v128.and v1 v2)", "andn": "(v128.andnot v2 v1)"}
_LOGIC |= {"or": "(v128.or v1 v2)", "xor": "(v128.xor v1 v2)"}
_LOGIC = {
    form.format(name): value for name, value in _LOGIC.items() for form in ("p{}", "{}ps", "{}pd")
}


@translates(*_LOGIC)
def _logic(out: Emitter, target: Operand, source: Operand) -> None:
    if target == source and "xor" in out.name:
        write(out, target, ZEROS)
    else:
        both(out, target, source)
        write(out, target, _LOGIC[out.name])
