"""As much of AVX-512 as C libraries' string routines use: masks, moves, and simple integer work."""

from tgen.emulator.engines.wasm.addresses import resized
from tgen.emulator.engines.wasm.code import ZEROS
from tgen.emulator.engines.wasm.decoder import Operand
from tgen.emulator.engines.wasm.emitter import HANDLERS, Emitter, translates
from tgen.emulator.engines.wasm.instructions import avx, flags, lanes
from tgen.emulator.engines.wasm.instructions.lanes import ELEMENTS
from tgen.emulator.engines.wasm.instructions.vectors import INTEGERS, SIZES, every, place_of
from tgen.emulator.engines.wasm.state import peek, poke


def _sized(*names: str, letters: str = "bwdq") -> dict[str, int]:
    return {name + letter: SIZES[letter] for name in names for letter in letters}


_MOVES = {f"vmovdq{kind}{bits}": bits // 8 for kind in "au" for bits in (8, 16, 32, 64)}
_LOGIC = _sized("vpand", "vpandn", "vpor", "vpxor", letters="dq")
_TERNARY = _sized("vpternlog", letters="dq")
_TESTS = _sized("vptestm", "vptestnm")
_RELATIONS = {"eq": "eq", "lt": "lt", "le": "le", "neq": "ne", "nlt": "ge", "nle": "gt", "gt": "gt"}
_COMPARISONS = {
    f"vpcmp{name}{sign}{letter}": (relation, bool(sign), size)
    for name, relation in _RELATIONS.items()
    for sign in ("", "u")
    for letter, size in SIZES.items()
}
ELEMENTS |= _MOVES | _LOGIC | _TERNARY | _TESTS | _sized("vpadd", "vpsub", "vpbroadcast")
ELEMENTS |= _sized("vpminu", "vpmaxu", "vpmins", "vpmaxs", letters="bwd")
ELEMENTS |= {name: size for name, (_, _, size) in _COMPARISONS.items()}
ELEMENTS |= {"vmovups": 4, "vmovaps": 4, "vmovupd": 8, "vmovapd": 8, "vbroadcastss": 4}
ELEMENTS["vpshufb"] = 1
NAMES = {*ELEMENTS, "vmovd", "vmovq", "vmovntdq", "vmovntps"}
"""Those that are translated in AVX-512's encoding."""

avx.SSE_NAMES |= dict.fromkeys(_MOVES, "movdqu") | {name: name[1:-1] for name in _LOGIC}
HANDLERS |= dict.fromkeys((*_MOVES, *_LOGIC), avx.lane_by_lane)


@translates(*_TERNARY)
def _any_logic(out: Emitter, a: Operand, b: Operand, c: Operand, table: Operand) -> None:
    """Bit 4a + 2b + c of the table is the result."""
    c, ones = lanes.fetched(out, c), f"(v128.not {ZEROS})"

    def choose(bits: int, names: list[str]) -> str:
        if not names:
            return ones if bits & 1 else ZEROS
        half = 1 << len(names) - 1
        high, low = choose(bits >> half, names[1:]), choose(bits, names[1:])
        return high if high == low else f"(v128.bitselect {high} {low} {names[0]})"

    def result(lane: int) -> str:
        names = [
            out.let(f"v{n}", lanes.read(out, each, lane)) for n, each in enumerate((a, b, c), 1)
        ]
        return choose(table.value, names)

    lanes.write_results(out, a, lanes.count(a), result)


@translates(*_COMPARISONS, *_TESTS)
def _compare(out: Emitter, target: Operand, first: Operand, second: Operand) -> None:
    if target.kind != "k":
        avx.lane_by_lane(out, target, first, second)
        return
    size, second, results = ELEMENTS[out.name], lanes.fetched(out, second), []
    for lane in range(lanes.count(first)):
        a, b = lanes.read(out, first, lane), lanes.read(out, second, lane)
        if out.name in _TESTS:
            relation, a, b = "eq" if "nm" in out.name else "ne", f"(v128.and {a} {b})", ZEROS
        else:
            relation, is_unsigned, _ = _COMPARISONS[out.name]
            if relation not in ("eq", "ne"):
                relation += "_s"
            if is_unsigned:  # which WebAssembly lacks for the widest
                a, b = (f"(v128.xor {each} {every(size, 1 << 8 * size - 1)})" for each in (a, b))
        results.append(out.let(f"lane{lane}", f"({INTEGERS[size]}.{relation} {a} {b})"))
    found = f"(i64.and {lanes.joined(results, size)} {lanes.mask_of(out, first.bits)})"
    out.do(poke(target.name, found, 64))


# The mask registers

_MASK_LOGIC = {
    "kand": "(and a b)",
    "kandn": "(and (xor a -1) b)",
    "kor": "(or a b)",
    "kxor": "(xor a b)",
    "kxnor": "(xor (xor a b) -1)",
    "kadd": "(add a b)",
    "knot": "(xor a -1)",
    "kmov": "a",
    "kshiftl": "(select (shl a b) 0 (lt_u b 64))",
    "kshiftr": "(select (shr_u a b) 0 (lt_u b 64))",
    "kunpckb": "(or (shl a 8) (and b 0xFF))",
    "kunpckw": "(or (shl a 16) (and b 0xFFFF))",
    "kunpckd": "(or (shl a 32) (and b 0xFFFFFFFF))",
}


def _read_masks(out: Emitter, *sources: Operand) -> int:
    """Into `a` and `b`, cut to the instruction's width, which it gives."""
    bits = 8 * SIZES[out.name[-1]]
    out.size(64)
    for name, source in zip("ab", sources, strict=False):
        if source.kind == "k":
            value = peek(source.name, 64)
        elif source.kind == "number":
            value = str(source.value & 255)
        else:
            value = resized(out.read(source._replace(bits=bits)), bits, 64)
        out.let(name, f"(and {value} {(1 << bits) - 1})")
    return bits


@translates(*_sized(*_MASK_LOGIC))
def _mask_logic(out: Emitter, target: Operand, *sources: Operand) -> None:
    bits = _read_masks(out, *sources)
    out.let("r", f"(and {_MASK_LOGIC[out.name[:-1]]} {(1 << bits) - 1})")
    if target.kind == "k":
        out.do(poke(target.name, "r", 64))
    elif target.kind == "register":
        out.write(target, resized("r", 64, target.bits))
    else:
        out.store(place_of(target), bits, resized("r", 64, bits))


@translates(*_sized("kortest", "ktest"))
def _test_masks(out: Emitter, first: Operand, second: Operand) -> None:
    ones = (1 << _read_masks(out, first, second)) - 1
    if out.name.startswith("kor"):
        out.extend(flags.cleared_but(64, zf="(eqz (or a b))", cf=f"(eq (or a b) {ones})"))
    else:
        out.extend(flags.cleared_but(64, zf="(eqz (and a b))", cf="(eqz (and (xor a -1) b))"))
