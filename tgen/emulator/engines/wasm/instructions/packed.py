"""Arithmetic on packed integers, in XMM and MMX registers alike."""

from tgen.emulator.engines.decoding import rex
from tgen.emulator.engines.wasm.code import ZEROS
from tgen.emulator.engines.wasm.decoder import REGISTERS, Operand
from tgen.emulator.engines.wasm.emitter import Emitter, UnsupportedError, bit, translates
from tgen.emulator.engines.wasm.instructions import flags
from tgen.emulator.engines.wasm.instructions.vectors import (
    INTEGERS,
    SIZES,
    both,
    every,
    read,
    shuffle,
    width,
    write,
)

_SHAPES = {letter: INTEGERS[size] for letter, size in SIZES.items()}
_ODD_WORDS = range(1, 16, 2)


def _each(pattern: str, letters: str, value: str) -> dict[str, str]:
    """One instruction for each width of lane. `@` stands for its shape."""
    return {pattern.format(letter): value.replace("@", _SHAPES[letter]) for letter in letters}


def _high_products(sign: str) -> str:
    halves = (f"(i32x4.extmul_{half}_i16x8_{sign} v1 v2)" for half in ("low", "high"))
    return shuffle(2, _ODD_WORDS, *halves)


def _long_products(sign: str) -> str:
    return f"(i64x2.extmul_low_i32x4_{sign} {shuffle(4, (0, 2), 'v1')} {shuffle(4, (0, 2), 'v2')})"


def _distances(a: str, b: str) -> str:
    return f"(v128.or (i8x16.sub_sat_u {a} {b}) (i8x16.sub_sat_u {b} {a}))"


_QUARTER_SUMS = (
    f"(i32x4.extadd_pairwise_i16x8_u (i16x8.extadd_pairwise_i8x16_u {_distances('v1', 'v2')}))"
)
_BYTE_PRODUCTS = (
    f"(i16x8.mul (v128.and v1 {every(2, 255)}) (i16x8.shr_s (i16x8.shl v2 8) 8))",
    "(i16x8.mul (i16x8.shr_u v1 8) (i16x8.shr_s v2 8))",
)
# Only -1 × -1 saturates, where x86 wraps round.
_WRAPS = f"(v128.and (i16x8.eq v1 v2) (i16x8.eq v1 {every(2, -0x8000)}))"

_LANE_BY_LANE = {
    **_each("padd{}", "bwdq", "(@.add v1 v2)"),
    **_each("psub{}", "bwdq", "(@.sub v1 v2)"),
    **_each("padds{}", "bw", "(@.add_sat_s v1 v2)"),
    **_each("psubs{}", "bw", "(@.sub_sat_s v1 v2)"),
    **_each("paddus{}", "bw", "(@.add_sat_u v1 v2)"),
    **_each("psubus{}", "bw", "(@.sub_sat_u v1 v2)"),
    **_each("pmins{}", "bwd", "(@.min_s v1 v2)"),
    **_each("pmaxs{}", "bwd", "(@.max_s v1 v2)"),
    **_each("pminu{}", "bwd", "(@.min_u v1 v2)"),
    **_each("pmaxu{}", "bwd", "(@.max_u v1 v2)"),
    **_each("pcmpeq{}", "bwdq", "(@.eq v1 v2)"),
    **_each("pcmpgt{}", "bwdq", "(@.gt_s v1 v2)"),
    **_each("pavg{}", "bw", "(@.avgr_u v1 v2)"),
    **_each("pabs{}", "bwd", "(@.abs v2)"),
    **_each("pmull{}", "wd", "(@.mul v1 v2)"),
    **_each(
        "psign{}",
        "bwd",
        f"(v128.and (v128.bitselect (@.neg v1) v1 (@.lt_s v2 {ZEROS})) (@.ne v2 {ZEROS}))",
    ),
    "pmulhw": _high_products("s"),
    "pmulhuw": _high_products("u"),
    "pmuldq": _long_products("s"),
    "pmuludq": _long_products("u"),
    "pmulhrsw": f"(v128.xor (i16x8.q15mulr_sat_s v1 v2) {_WRAPS})",
    "pmaddwd": "(i32x4.dot_i16x8_s v1 v2)",
    "pmaddubsw": "(i16x8.add_sat_s {} {})".format(*_BYTE_PRODUCTS),
    "psadbw": f"(i64x2.shr_u (i64x2.mul {_QUARTER_SUMS} {every(8, 1 << 32 | 1)}) 32)",
}


@translates(*_LANE_BY_LANE)
def _lane_by_lane(out: Emitter, target: Operand, source: Operand) -> None:
    both(out, target, source)
    write(out, target, _LANE_BY_LANE[out.name])


def _pairwise(size: int, operation: str) -> str:
    even, odd = (shuffle(size, range(start, 32 // size, 2), "v1", "v2") for start in (0, 1))
    return f"({INTEGERS[size]}.{operation} {even} {odd})"


_HALVING = {
    "packsswb": "(i8x16.narrow_i16x8_s v1 v2)",
    "packuswb": "(i8x16.narrow_i16x8_u v1 v2)",
    "packssdw": "(i16x8.narrow_i32x4_s v1 v2)",
    "packusdw": "(i16x8.narrow_i32x4_u v1 v2)",
    **{f"ph{name}{size}": _pairwise(SIZES[size], name) for name in ("add", "sub") for size in "wd"},
    **{f"ph{name}sw": _pairwise(2, f"{name}_sat_s") for name in ("add", "sub")},
}
"""Each operand gives half of the result."""


@translates(*_HALVING)
def _halve(out: Emitter, target: Operand, source: Operand) -> None:
    both(out, target, source)
    if width(target) == 8:
        out.let("v1", shuffle(8, (0, 2), "v1", "v2"))
    write(out, target, _HALVING[out.name])


_SHIFTS = {"psll": "shl", "psrl": "shr_u", "psra": "shr_s"}


@translates(*(name + size for name in _SHIFTS for size in "wdq"))
def _shift(out: Emitter, target: Operand, count: Operand) -> None:
    """WebAssembly takes the count modulo the width, and x86 shifts everything out."""
    last = SIZES[out.name[-1]] * 8 - 1
    if count.kind == "number":
        out.let("n", min(count.value & 255, last))
        fits = "" if count.value & 255 <= last else "0"
    else:
        out.let("q1", f"(i64x2.extract_lane #0 {read(out, count)})")
        fits = f"(i64.le_u q1 {last}L)"
        out.let("n", f"(select (wrap_i64 q1) {last} {fits})")
    value = f"({_SHAPES[out.name[-1]]}.{_SHIFTS[out.name[:4]]} {read(out, target)} n)"
    write(
        out, target, f"(select {value} {ZEROS} {fits})" if fits and "a" not in out.name else value
    )


@translates(*(f"pmov{sign}x{pair}" for sign in "sz" for pair in "bw bd bq wd wq dq".split()))  # noqa: SIM905
def _extend(out: Emitter, target: Operand, source: Operand) -> None:
    size, wanted = SIZES[out.name[-2]], SIZES[out.name[-1]]
    value, sign = read(out, source, 128 * size // wanted), "s" if "sx" in out.name else "u"
    while size < wanted:
        value = f"({INTEGERS[size * 2]}.extend_low_{INTEGERS[size]}_{sign} {value})"
        size *= 2
    write(out, target, value)


@translates("ptest")
def _test(out: Emitter, first: Operand, second: Operand) -> None:
    both(out, first, second)
    none = "(eqz (v128.any_true (v128.{} v2 v1)))".format
    out.extend(flags.cleared_but(zf=none("and"), cf=none("andnot")))


@translates("phminposuw")
def _find_least(out: Emitter, target: Operand, source: Operand) -> None:
    out.let("v1", out.let("v2", read(out, source)))
    for distance in (4, 2, 1):
        out.let("v1", f"(i16x8.min_u v1 {shuffle(2, (n ^ distance for n in range(8)), 'v1')})")
    index = "(ctz (i16x8.bitmask (i16x8.eq v1 v2)))"
    word = f"(or (i16x8.extract_lane_u #0 v1) (shl {index} 16))"
    write(out, target, f"(i32x4.replace_lane #0 {ZEROS} {word})")


@translates("mpsadbw")
def _sum_windows(out: Emitter, target: Operand, source: Operand, control: Operand) -> None:
    both(out, target, source)
    total = ZEROS
    for step in range(4):
        start = (control.value & 4) + step
        out.let("v3", shuffle(1, range(start, start + 8), "v1"))
        out.let("v4", shuffle(1, [(control.value & 3) * 4 + step], "v2"))
        distances = f"(i16x8.extend_low_i8x16_u {_distances('v3', 'v4')})"
        total = out.let("v5", f"(i16x8.add {total} {distances})")
    write(out, target, total)


def _length(out: Emitter, register: Operand) -> str:
    if out.name[4] == "e" and rex(out.prefixes) & 8:  # it would take 64 bits
        raise UnsupportedError
    return out.read(register)


@translates("pcmpestri", "pcmpestrm", "pcmpistri", "pcmpistrm")
def _compare_strings(out: Emitter, first: Operand, second: Operand, control: Operand) -> None:
    both(out, first, second)
    mode, size = control.value & 255, 1 + (control.value & 1)
    lengths = " ".join(_length(out, REGISTERS[name]) for name in ("eax", "edx"))
    out.let("t", f"(call $compare_strings v1 v2 {lengths} {mode} {int(out.name[4] == 'e')})")
    out.let("r", "(and t 0xFFFF)")
    if out.name[-1] == "i":
        index = "(xor (clz r) 31)" if mode & 0x40 else "(ctz r)"
        out.write(REGISTERS["ecx"], f"(select {index} {16 // size} r)")
    else:
        out.let("v1", f"(i32x4.replace_lane #0 {ZEROS} r)")
        if mode & 0x40:
            lanes = [byte // size for byte in range(16)]
            bits = f"(v128.const i8x16 {' '.join(f'#{1 << lane % 8}' for lane in lanes)})"
            spread = shuffle(1, (lane // 8 for lane in lanes), "v1")
            out.let("v1", f"(i8x16.ne (v128.and {spread} {bits}) {ZEROS})")
        write(out, REGISTERS["xmm0"], "v1")
    out.extend(flags.only(**{name: bit("t", 16 + at) for name, at in flags.POSITIONS.items()}))
