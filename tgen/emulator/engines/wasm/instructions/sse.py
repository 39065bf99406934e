"""SSE's floating point: arithmetic, comparisons and conversions.

WebAssembly rounds to nearest and keeps denormals, as SSE does unless MXCSR says otherwise. Then the
code is translated again in the soft dialect, which calls binaries/softfloat.
"""

from tgen.emulator.engines.wasm.code import ZEROS
from tgen.emulator.engines.wasm.decoder import Operand
from tgen.emulator.engines.wasm.emitter import Emitter, rarely, translates
from tgen.emulator.engines.wasm.instructions import flags, strings
from tgen.emulator.engines.wasm.instructions.vectors import (
    SHAPES,
    both,
    every,
    low,
    only_lanes,
    read,
    read_low,
    scalar_kind,
    shuffle,
    splat,
    write,
    write_low,
)
from tgen.emulator.engines.wasm.state import number, peek

FORMS = ("ss", "sd", "ps", "pd")
_OPERATIONS = ("add", "sub", "mul", "div", "sqrt")  # as binaries/softfloat numbers them
_ROUNDINGS = ("nearest", "floor", "ceil", "trunc")  # as both MXCSR and the x87 number them
_MXCSR = peek("mxcsr")
_SIZES = {"f32": 4, "f64": 8}
_INDEFINITE = -(1 << 31)


def _forms(*names: str) -> list[str]:
    return [name + form for name in names for form in FORMS]


class Lanes:
    """The lanes that an instruction works on: all of a vector's, or only its lowest."""

    def __init__(self, out: Emitter, form: str = "") -> None:
        form = form or out.name[-2:]
        self.out, self.kind, self.scalar = out, scalar_kind(form), form[0] == "s"
        self.size = _SIZES[self.kind]
        self.shape = self.kind if self.scalar else SHAPES[self.kind]
        self.type = self.kind if self.scalar else "v128"
        letter = form[1] if self.scalar else "v"
        self.a, self.b, self.result = (f"{letter}{n}" for n in (1, 2, 3))

    def read(self, source: Operand, bits: int = 128) -> str:
        return (
            read_low(self.out, source, self.kind) if self.scalar else read(self.out, source, bits)
        )

    def read_flushed(self, source: Operand, bits: int = 128) -> str:
        """With denormals as zeros, if MXCSR asks for that."""
        value = self.read(source, bits)
        if not self.out.dialect.soft:
            return value
        return self.from_vector(f"(call $flush_{self.kind} {self.to_vector(value)})")

    def write(self, target: Operand, value: str) -> None:
        if self.scalar:
            write_low(self.out, target, self.kind, value)
        else:
            write(self.out, target, value)

    def to_vector(self, value: str) -> str:
        return splat(self.kind, value) if self.scalar else value

    def from_vector(self, vector: str) -> str:
        return low(self.kind, vector) if self.scalar else vector

    def compute(self, operation: str, a: str, b: str) -> str:
        """Gives the variable that holds the result. `a` and `b` may be evaluated twice."""
        out, result = self.out, self.result
        routine = "singles" if self.kind == "f32" else "doubles"
        operands = f"{_OPERATIONS.index(operation)} {self.to_vector(a)} {self.to_vector(b)}"
        count = 1 if self.scalar else 16 // self.size
        slowly = self.from_vector(f"(call ${routine} {operands} {_MXCSR} {count})")
        if out.dialect.soft:
            return out.let(result, slowly)
        out.let(result, f"({self.shape}.{operation} {'' if operation == 'sqrt' else a} {b})")
        if out.dialect.check_nans:
            nans = f"({self.shape}.ne {result} {result})"
            any_nan = nans if self.scalar else f"(v128.any_true {nans})"
            out.let(result, rarely(any_nan, slowly, result, self.type))
        return result

    def round(self, value: str, how: int | None = None) -> str:
        """To whole numbers, in the way that MXCSR says unless `how` is given."""
        if how is None and self.out.dialect.soft:
            self.out.let(self.b, value)
            mode = f"(shr_u {_MXCSR} 13)"
            return self.out.let(self.result, rounded(self.shape, self.type, self.b, mode))
        return self.out.let(self.result, f"({self.shape}.{_ROUNDINGS[how or 0]} {value})")


def rounded(shape: str, kind: str, variable: str, mode: str) -> str:
    """In the way that the low two bits of `mode` say. It must be all of a `let`."""
    nearest, down, up, inwards = (f"({shape}.{name} {variable})" for name in _ROUNDINGS)
    choose = f"(and {mode} {{}}) if (result {kind}) {{}} else {{}} end".format
    return choose(2, choose(1, inwards, up), choose(1, down, nearest))


@translates(*_forms(*_OPERATIONS))
def _arithmetic(out: Emitter, target: Operand, source: Operand) -> None:
    lanes = Lanes(out)
    b = out.let(lanes.b, lanes.read(source))
    lanes.write(target, lanes.compute(out.name[:-2], lanes.read(target), b))


@translates("rcpss", "rcpps", "rsqrtss", "rsqrtps")
def _estimate(out: Emitter, target: Operand, source: Operand) -> None:
    """CPUs differ, so this is the rounded quotient, as under Unicorn."""
    lanes = Lanes(out)
    b = out.let(lanes.b, lanes.read(source))
    if "sqrt" in out.name:
        out.let(b, lanes.compute("sqrt", b, b))
    lanes.write(target, lanes.compute("div", lanes.from_vector(every(4, 0x3F80_0000)), b))


@translates("addsubps", "addsubpd")
def _alternate(out: Emitter, target: Operand, source: Operand) -> None:
    lanes = Lanes(out)
    both(out, target, source)
    out.let("v4", lanes.compute("sub", "v1", "v2"))
    count = 16 // lanes.size
    chosen = (lane + lane % 2 * count for lane in range(count))
    write(out, target, shuffle(lanes.size, chosen, "v4", lanes.compute("add", "v1", "v2")))


@translates("haddps", "haddpd", "hsubps", "hsubpd")
def _pairwise(out: Emitter, target: Operand, source: Operand) -> None:
    lanes = Lanes(out)
    both(out, target, source)
    for name, start in (("v4", 0), ("v5", 1)):
        out.let(name, shuffle(lanes.size, range(start, 32 // lanes.size, 2), "v1", "v2"))
    write(out, target, lanes.compute(out.name[1:4], "v4", "v5"))


@translates("dpps", "dppd")
def _dot_product(out: Emitter, target: Operand, source: Operand, control: Operand) -> None:
    lanes = Lanes(out)
    size, count = lanes.size, 16 // lanes.size
    both(out, target, source)
    out.let("v1", only_lanes(size, control.value >> 4, lanes.compute("mul", "v1", "v2")))
    for distance in range(1, count // 2 + 1):
        out.let("v2", shuffle(size, (lane ^ distance for lane in range(count)), "v1"))
        out.let("v1", lanes.compute("add", "v1", "v2"))
    total = shuffle(8, (0, 0), "v1") if size == 8 else "v1"  # only NaNs could tell the lanes apart
    write(out, target, only_lanes(size, control.value, total))


@translates(*_forms("min", "max"))
def _choose(out: Emitter, target: Operand, source: Operand) -> None:
    """The source wins unless the target is strictly better."""
    lanes = Lanes(out)
    a, b = (
        out.let(lanes.a, lanes.read_flushed(target)),
        out.let(lanes.b, lanes.read_flushed(source)),
    )
    if lanes.scalar:
        smaller, larger = (a, b) if out.name[:3] == "min" else (b, a)
        lanes.write(target, f"(select {a} {b} ({lanes.kind}.lt {smaller} {larger}))")
    else:
        lanes.write(target, f"({lanes.shape}.p{out.name[:3]} {b} {a})")


@translates(*_forms("round"))
def _round(out: Emitter, target: Operand, source: Operand, control: Operand) -> None:
    lanes = Lanes(out)
    how = None if control.value & 4 else control.value & 3
    lanes.write(target, lanes.round(lanes.read_flushed(source), how))


PREDICATES = {
    "eq": "(@.eq v1 v2)",
    "lt": "(@.lt v1 v2)",
    "le": "(@.le v1 v2)",
    "unord": "(v128.or (@.ne v1 v1) (@.ne v2 v2))",
    "neq": "(@.ne v1 v2)",
    "nlt": "(v128.not (@.lt v1 v2))",
    "nle": "(v128.not (@.le v1 v2))",
    "ord": "(v128.and (@.eq v1 v1) (@.eq v2 v2))",
    # Only AVX has the rest.
    "eq_uq": "(v128.not (v128.or (@.lt v1 v2) (@.gt v1 v2)))",
    "nge": "(v128.not (@.ge v1 v2))",
    "ngt": "(v128.not (@.gt v1 v2))",
    "false": ZEROS,
    "neq_oq": "(v128.or (@.lt v1 v2) (@.gt v1 v2))",
    "ge": "(@.ge v1 v2)",
    "gt": "(@.gt v1 v2)",
    "true": f"(v128.not {ZEROS})",
}


@translates(*_forms("cmp", *(f"cmp{name}" for name in PREDICATES)))
def _compare(out: Emitter, target: Operand, source: Operand, which: Operand | None = None) -> None:
    if target.kind != "xmm":
        strings.string(out, target, source)
        return
    lanes = Lanes(out)
    name = list(PREDICATES)[which.value & 7] if which else out.name[3:-2]
    out.let("v1", lanes.to_vector(lanes.read_flushed(target)))
    out.let("v2", lanes.to_vector(lanes.read_flushed(source)))
    lanes.write(target, lanes.from_vector(PREDICATES[name].replace("@", SHAPES[lanes.kind])))


@translates("comiss", "comisd", "ucomiss", "ucomisd")
def _compare_into_flags(out: Emitter, first: Operand, second: Operand) -> None:
    lanes = Lanes(out)
    a, b = out.let(lanes.a, lanes.read_flushed(first)), out.let(lanes.b, lanes.read_flushed(second))
    above, below, not_below = (f"({lanes.kind}.{test} {a} {b})" for test in ("gt", "lt", "ge"))
    unordered = f"(or ({lanes.kind}.ne {a} {a}) ({lanes.kind}.ne {b} {b}))"
    values = {"cf": f"(eqz {not_below})", "zf": f"(eqz (or {above} {below}))", "pf": unordered}
    out.extend(flags.cleared_but(**values, be=f"(eqz {above})"))


@translates("cvtss2sd", "cvtsd2ss", "cvtps2pd", "cvtpd2ps")
def _change_precision(out: Emitter, target: Operand, source: Operand) -> None:
    old, new = Lanes(out, out.name[3:5]), Lanes(out)
    widens = new.kind == "f64"
    value = old.read(source, 64 if widens else 128)
    if out.dialect.soft:
        routine = "widen" if widens else "narrow"
        value = new.from_vector(f"(call ${routine} {old.to_vector(value)} {_MXCSR})")
    elif new.scalar:
        value = f"({'f64.promote_f32' if widens else 'f32.demote_f64'} {value})"
    else:
        value = f"({'f64x2.promote_low_f32x4' if widens else 'f32x4.demote_f64x2_zero'} {value})"
    new.write(target, value)


def _to_singles(out: Emitter, integers: str) -> str:
    if out.dialect.soft:
        return f"(call $integers_to_singles {integers} {_MXCSR})"
    return f"(f32x4.convert_i32x4_s {integers})"


@translates("cvtsi2ss", "cvtsi2sd")
def _from_integer(out: Emitter, target: Operand, source: Operand) -> None:
    kind, value = scalar_kind(out.name), out.read(source)
    if out.dialect.soft and source.bits == 64:
        routine = "long_to_single" if kind == "f32" else "long_to_double"
        write_low(out, target, kind, low(kind, f"(i64x2.splat (call ${routine} {value} {_MXCSR}))"))
    elif out.dialect.soft and kind == "f32":
        write_low(out, target, kind, low(kind, _to_singles(out, f"(i32x4.splat {value})")))
    else:
        write_low(out, target, kind, f"({kind}.convert_i{source.bits}_s {value})")


@translates("cvtdq2ps", "cvtpi2ps", "cvtdq2pd", "cvtpi2pd")
def _from_integers(out: Emitter, target: Operand, source: Operand) -> None:
    value = read(out, source, 128 if out.name == "cvtdq2ps" else 64)
    if out.name.endswith("pd"):
        write(out, target, f"(f64x2.convert_low_i32x4_s {value})")
    elif out.name == "cvtdq2ps":
        write(out, target, _to_singles(out, value))
    else:
        write_low(out, target, "f64", low("f64", _to_singles(out, value)))


@translates(*(f"cvt{t}{form}" for t in ("", "t") for form in ("ss2si", "sd2si")))
@translates(*(f"cvt{t}p{kind}2{to}" for t in ("", "t") for kind in "sd" for to in ("dq", "pi")))
def _to_integers(out: Emitter, target: Operand, source: Operand) -> None:
    """WebAssembly saturates, where x86 gives the lowest integer for all that does not fit."""
    lanes = Lanes(out, out.name[-5:-3])
    value = out.let(lanes.a, lanes.read_flushed(source, 64 if out.name.endswith("s2pi") else 128))
    if not out.name.startswith("cvtt"):
        value = lanes.round(value)
    bits = target.bits if lanes.scalar else 32
    limit = f"({lanes.kind}.const #{1 << bits - 1})"
    if lanes.scalar:
        fits = f"({lanes.kind}.lt {value} {limit})"
        converted = f"(i{bits}.trunc_sat_{lanes.kind}_s {value})"
        out.write(target, f"(select {converted} {number(1 << bits - 1, bits)} {fits})")
        return
    fits = f"({lanes.shape}.lt {value} {splat(lanes.kind, limit)})"
    converted = f"(i32x4.trunc_sat_{lanes.shape}_s{'_zero' * (lanes.size == 8)} {value})"
    if lanes.size == 8:
        fits = shuffle(4, (0, 2, 4, 4), fits, f"(v128.not {ZEROS})")
    write(out, target, f"(v128.bitselect {converted} {every(4, _INDEFINITE)} {fits})")
