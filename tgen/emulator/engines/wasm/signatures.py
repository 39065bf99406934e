"""What translated code may call: the host, runtime/support.py and binaries/softfloat."""

from collections.abc import Iterable

from tgen.emulator.engines.wasm.layout import Layout

GUEST_FUNCTION = "(type $guest) (param $sp {linear}) (param $depth i32) (param $next {address})"
GUEST_FUNCTION += " (result {linear} {address})"

_TYPES = {"i": "i32", "l": "i64", "v": "v128", "a": "{address}", "p": "{linear}"}


def _table(*rows: tuple[str, str]) -> dict[str, str]:
    """A row has names, and a letter for each of their parameters, `>`, and each result."""
    table: dict[str, str] = {}
    for names, letters in rows:
        parameters, results = (
            " ".join(map(_TYPES.__getitem__, part)) for part in letters.split(">")
        )
        table |= dict.fromkeys(names.split(), f"(param {parameters}) (result {results})")
    return table


HOST = _table(("link", ">i"), ("fall_back", "i>"), ("pause", ">"))
SUPPORT = _table(
    ("jump wait ask_host", "pia>pa"),
    ("flags", ">i"),
    ("settle fninit", ">"),
    ("ldmxcsr turn_stack", "i>"),
    ("fxsave fxrstor fnsave frstor fnstenv fldenv", "p>"),
    ("xsave xsavec xrstor", "pi>"),
    ("read_mmx", "i>v"),
    ("write_mmx", "iv>"),
    ("flush_f32 flush_f64", "v>v"),
)
SOFTFLOAT = _table(
    ("from_extended to_extended from_bcd exponent significand", "v>v"),
    ("add sub mul div scale remainder atan2 ylog2x ylog2xp1", "vvi>v"),
    ("sqrt round to_bcd sin cos tan exp2m1 narrow widen integers_to_singles", "vi>v"),
    ("remainder_status", ">i"),
    ("compare", "vv>i"),
    ("classify too_large", "v>i"),
    ("constant", "ii>v"),
    ("from_single", "i>v"),
    ("from_double from_integer", "l>v"),
    ("to_single", "vi>i"),
    ("to_double", "vi>l"),
    ("to_integer", "vii>l"),
    ("singles doubles", "ivvii>v"),
    ("fused_singles fused_doubles", "vvviii>v"),
    ("from_halves", "v>v"),
    ("to_halves", "vi>v"),
    ("long_to_single long_to_double", "li>l"),
    ("quotient_overflows", "llli>i"),
    ("long_quotient", "llli>l"),
    ("compare_strings", "vviiii>i"),
    ("time_stamp", "i>l"),
    ("random", "i>i"),
    ("crc32", "iii>i"),
    ("aes", "ivvi>v"),
    ("carryless", "ll>v"),
)
SIGNATURES = HOST | SUPPORT | SOFTFLOAT


def typed(text: str, layout: Layout) -> str:
    return text.format(address=f"i{layout.bits}", linear=f"i{layout.linear_bits}")


def header(functions: Iterable[str], layout: Layout) -> str:
    """How every module of ours begins."""
    imports = (f'(import "" "{name}" (func ${name} {SIGNATURES[name]}))' for name in functions)
    far = '(import "" "far" (memory $far i64 1))' if layout.linear_bits == 64 else ""
    text = f"""
        (type $guest (func (param {{linear}} i32 {{address}}) (result {{linear}} {{address}})))
        (import "" "memory" (memory 1)) {far}
        (import "" "table" (table 1 funcref))
        {" ".join(imports)}"""
    return typed(text, layout)
