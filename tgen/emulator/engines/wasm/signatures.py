"""What translated code may call: the host, runtime/support.py and binaries/softfloat."""

from collections.abc import Iterable

GUEST_FUNCTION = (
    "(type $guest) (param $esp i32) (param $depth i32) (param $next i32) (result i32 i32)"
)

_TYPES = {"i": "i32", "l": "i64", "v": "v128"}


def _table(*rows: tuple[str, str]) -> dict[str, str]:
    """A row has names, and a letter for each of their parameters, `>`, and each result."""
    table: dict[str, str] = {}
    for names, letters in rows:
        parameters, results = (
            " ".join(map(_TYPES.__getitem__, part)) for part in letters.split(">")
        )
        table |= dict.fromkeys(names.split(), f"(param {parameters}) (result {results})")
    return table


HOST = _table(("link", "i>i"), ("fall_back", "ii>"), ("pause", ">"))
SUPPORT = _table(
    ("jump breakpoint", "iii>ii"),
    ("flags", ">i"),
    ("settle fninit", ">"),
    ("fxsave fxrstor fnsave frstor fnstenv fldenv ldmxcsr turn_stack", "i>"),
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
    ("compare_strings", "vviiii>i"),
    ("time_stamp", "i>l"),
    ("random", "i>i"),
    ("crc32", "iii>i"),
    ("aes", "ivvi>v"),
    ("carryless", "ll>v"),
)
SIGNATURES = HOST | SUPPORT | SOFTFLOAT


def header(functions: Iterable[str]) -> str:
    """How every module of ours begins."""
    imports = (f'(import "" "{name}" (func ${name} {SIGNATURES[name]}))' for name in functions)
    return f"""
        (type $guest (func (param i32 i32 i32) (result i32 i32)))
        (import "" "memory" (memory 1))
        (import "" "table" (table 1 funcref))
        {" ".join(imports)}"""
