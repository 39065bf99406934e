import math
import random
import struct
from fractions import Fraction

import numpy as np
import pytest

from tgen.emulator import FaultKind, Int64

ERANGE = 34


def test_rand_gives_visual_cpps_well_known_sequence(crt):
    assert [crt("rand") for _ in range(6)] == [41, 18467, 6334, 26500, 19169, 15724]
    state = 0xDEADBEEF
    crt("srand", state)
    for _ in range(50):
        state = (state * 214013 + 2531011) % 2**32
        assert crt("rand") == state >> 16 & 0x7FFF


def test_absolute_values_and_division(crt):
    for name in ("abs", "labs"):
        assert [crt(name, n) for n in (-7, 0, 7)] == [7, 0, 7]
    for name in ("llabs", "_abs64"):
        assert crt(name, Int64(-(2**40)), returns="i64") == 2**40
    for name in ("div", "ldiv"):
        assert struct.unpack("<ii", struct.pack("<Q", crt(name, -7, 2, returns="u64"))) == (-3, -1)


@pytest.mark.parametrize(
    ("text", "base", "value", "used"),
    [
        (b" \t-123abc", 10, -123, 6),
        (b"+0x1Fg", 0, 31, 5),
        (b"0x1F", 16, 31, 4),
        (b"0xg", 16, 0, 1),
        (b"0179", 0, 15, 3),
        (b"zZ", 36, 1295, 2),
        (b" -", 10, 0, 0),
        (b"\xe9", 36, 0, 0),
    ],
)
def test_integers_from_text(crt, text, base, value, used):
    start, end = crt.put(text), crt.put_words(0)
    for name in ("strtol", "strtoul", "strtoll", "strtoull", "_strtoi64", "_strtoui64"):
        returns = "i32" if name in ("strtol", "strtoul") else "i64"
        assert (crt(name, start, end, base, returns=returns), crt.word(end)) == (
            value,
            start + used,
        )
    assert crt.word(crt("_errno")) == 0


@pytest.mark.parametrize(
    ("name", "returns", "limit"),
    [
        *[("strtol", "i32", limit) for limit in (2**31 - 1, -(2**31))],
        *[("strtoll", "i64", limit) for limit in (2**63 - 1, -(2**63))],
        ("strtoul", "u32", 2**32 - 1),
        ("strtoull", "u64", 2**64 - 1),
    ],
)
def test_integers_stick_at_their_limits(crt, name, returns, limit):
    for value, error in [
        (limit, 0),
        (limit + (1 if limit > 0 else -1), ERANGE),
        (limit**3, ERANGE),
    ]:
        assert crt(name, b"%d" % value, 0, 10, returns=returns) == limit
        assert crt.word(crt("_errno")) == error


def test_atoi_and_itoa(crt):
    assert [crt.signed(name, b" -010x") for name in ("atoi", "atol")] == [-10, -10]
    for name in ("atoll", "_atoi64"):
        assert crt(name, b"-5000000000", returns="i64") == -5_000_000_000
    to = crt.put(bytes(40))
    for name in ("_itoa", "_ltoa"):
        cases = [(0, 10), (-(2**31), 10), (-1, 16), (5, 2)]
        texts = [crt.text(crt(name, value, to, base)) for value, base in cases]
        assert texts == [b"0", b"-2147483648", b"ffffffff", b"101"]
    assert crt.fault("_itoa", 1, to, 1).kind == FaultKind.ABORT


def test_doubles_from_text_are_correctly_rounded(crt):
    chance, end = random.Random(0), crt.put_words(0)
    texts = [f"{chance.uniform(-9, 9):.{chance.randrange(25)}f}e{n}" for n in range(-330, 300, 7)]
    for text in [*texts, "+.5", "5.", "-0", "9007199254740993", "2.2250738585072011e-308", "1E999"]:
        start = crt.put(f" {text}e+".encode())
        assert repr(crt("strtod", start, end, returns="f64")) == repr(float(text))
        assert crt.word(end) == start + 1 + len(text)
    assert crt.word(crt("_errno")) == ERANGE
    start = crt.put(b" -.e5")
    assert (crt("strtod", start, end, returns="f64"), crt.word(end)) == (0, start)
    assert crt("atof", b"0.1 m", returns="f64") == 0.1


def sort(crt, keys, width):
    """Items are a 4-byte key and then random bytes, which must travel with it."""
    chance = random.Random(1)
    items = [struct.pack("<i", key) + chance.randbytes(width - 4) for key in keys]
    base = crt.put(b"".join(items) + b"fence")
    crt("qsort", base, len(items), width, crt.guest.export("by_first_word"))
    after = [crt.read(base + index * width, width) for index in range(len(items))]
    assert sorted(after) == sorted(items)
    assert crt.read(base + len(items) * width, 5) == b"fence"
    return [struct.unpack_from("<i", item)[0] for item in after]


@pytest.mark.parametrize("width", [4, 7, 16])
def test_qsort(crt, width):
    chance = random.Random(width)
    for count in [*range(20), 100, 300]:
        for spread in (3, 1000):
            keys = [chance.randrange(-spread, spread) for _ in range(count)]
            assert sort(crt, keys, width) == sorted(keys)


@pytest.mark.parametrize("shape", ["rising", "falling", "equal", "two values", "random"])
def test_qsort_is_not_quadratic_on_common_shapes(crt, shape):
    count = 5000
    keys = {
        "rising": np.arange(count),
        "falling": -np.arange(count),
        "equal": np.zeros(count),
        "two values": np.arange(count) % 2,
        "random": np.random.default_rng(0).permutation(count),
    }[shape].astype("<i4")
    base = crt.put(keys.tobytes())
    crt("qsort", base, count, 4, crt.guest.export("by_first_word"))
    assert crt.read(base, 4 * count) == np.sort(keys).tobytes()
    assert crt.word(crt.guest.export("comparisons")) < 2 * count * math.log2(count)


def test_bsearch(crt):
    base, key, order = crt.put_words(*range(2, 20, 2)), crt.put_words(0), "by_first_word"
    for count in range(10):
        keys = list(range(2, 20, 2))[:count]
        for wanted in range(21):
            crt.machine.write_u32(key, wanted)
            expected = base + 4 * keys.index(wanted) if wanted in keys else 0
            assert crt("bsearch", key, base, count, 4, crt.guest.export(order)) == expected


def test_unsigned_numbers_as_text(crt):
    assert crt.text(crt("_ultoa", -1, crt.put(bytes(12)), 10)) == b"4294967295"


@pytest.mark.parametrize(("a", "b"), [(2**62 + 5, 7), (-(2**40) - 1, 2**33), (5, -(2**63) + 1)])
def test_dividing_64_bit_numbers(crt, a, b):
    rest = crt.put(bytes(8))
    for names, kind, (x, y) in [
        ("__divdi3 __moddi3 __divmoddi4 _alldvrm", "i64", (a, b)),
        ("__udivdi3 __umoddi3 __udivmoddi4 _aulldvrm", "u64", (a % 2**64, b % 2**64)),
    ]:
        divide, modulo, both, in_registers = names.split()
        quotient, pair = int(Fraction(x, y)), (Int64(a), Int64(b))
        left = x - quotient * y
        assert (crt(divide, *pair, returns=kind), crt(modulo, *pair, returns=kind)) == (
            quotient,
            left,
        )
        assert crt(both, *pair, rest, returns=kind) == quotient
        assert crt(in_registers, *pair, returns=kind, convention="stdcall") == quotient
        registers = crt.machine.registers
        assert registers.ebx << 32 | registers.ecx == crt.unpack("Q", rest)[0] == left % 2**64
        assert crt.fault(divide, Int64(a), Int64(0)).kind == FaultKind.DIVIDE_ERROR


@pytest.mark.parametrize(
    ("dll", "wraps"),
    [("MSVCRT.dll", True), ("ntdll.dll", True), ("MSVCR110.dll", False), ("ucrtbase.dll", False)],
)
def test_a_seed_beyond_31_bits_wraps_or_sticks_as_in_its_dll(crt, dll, wraps):
    """Wine's values: see tests/guests/programs/helpers.c."""
    for name in (b"atoi", b"atol"):
        function = crt("GetProcAddress", crt("LoadLibraryA", dll.encode()), name)
        seed = crt.machine.call(function, crt.put(b"3000000000"))
        assert seed == (3_000_000_000 if wraps else 2**31 - 1)


def test_kernel32s_own_helpers(crt):
    """The values of Microsoft's reference."""
    to = crt.put(bytes(40))
    assert crt.text(crt("lstrcpynA", to, b"mountains", 5)) == b"moun"
    assert crt("lstrlenA", to) == 4
    cases = [(5, 1, 2), (-5, 1, 2), (2**30, 8, 16), (2**30, 8, 1), (1, 1, 0)]
    assert [crt.signed("MulDiv", *each) for each in cases] == [3, -3, 2**29, -1, -1]
    assert crt("GetTempPathA", 40, to) == len(crt.text(to))
    assert crt("fopen", crt.text(to) + b"scratch", b"w")
    assert crt.fault("lstrcmpA", b"\xe9", b"f").kind == FaultKind.UNIMPLEMENTED_IMPORT
