"""mpmath is the oracle for accuracy, and NumPy for exact functions and special values."""

import functools
import math
import struct

import capstone
import mpmath
import numpy as np
import pytest

from tgen.emulator import Float32, Protection, read_image
from tgen.files import bundled

SAMPLES = 240
SPECIAL = [
    0.0,
    -0.0,
    1.0,
    -1.0,
    0.5,
    -2.5,
    3.0,
    -21093.2,
    1e30,
    -1e30,
    math.inf,
    -math.inf,
    math.nan,
]


def spread(seed, low, high, signed=True):
    """Half uniform below 2**high or 10, and half with exponents between `low` and `high`."""
    chance = np.random.default_rng(seed)
    even = chance.uniform(0, min(2.0**high, 10), SAMPLES // 2)
    values = np.concatenate([even, 2 ** chance.uniform(low, high, SAMPLES // 2)])
    return values * chance.choice([-1, 1] if signed else [1], SAMPLES)


ANY, POSITIVE, UNIT = spread(1, -60, 1000), spread(2, -1070, 1020, False), spread(3, -40, 0)
POSITIVE[-10:] = 2.0**-1023 / 3 ** np.arange(1, 30, 3)  # subnormals
EXPONENTS, MODEST = spread(4, -40, 9.4), spread(5, -8, 8)
# The doubles nearest to multiples of pi/2 are where range reduction is hardest.
ANGLES = np.concatenate([ANY[40:], np.arange(1, 41) ** 4 * (math.pi / 2)])

# name: (mpmath's function, NumPy's, arguments, the bound in ulps)
ROUNDED = {
    "sin": (mpmath.sin, np.sin, [ANGLES], 1),
    "cos": (mpmath.cos, np.cos, [ANGLES], 1),
    "tan": (mpmath.tan, np.tan, [ANGLES], 1),
    "asin": (mpmath.asin, np.arcsin, [UNIT], 1),
    "acos": (mpmath.acos, np.arccos, [UNIT], 1),
    "atan": (mpmath.atan, np.arctan, [ANY], 1),
    "exp": (mpmath.exp, np.exp, [EXPONENTS], 1),
    "exp2": (lambda x: 2**x, np.exp2, [EXPONENTS], 1),
    "expm1": (mpmath.expm1, np.expm1, [EXPONENTS], 1),
    "log": (mpmath.log, np.log, [POSITIVE], 1),
    "log2": (lambda x: mpmath.log(x, 2), np.log2, [POSITIVE], 1),
    "log10": (mpmath.log10, np.log10, [POSITIVE], 1),
    "log1p": (mpmath.log1p, np.log1p, [POSITIVE], 1),
    "sqrt": (mpmath.sqrt, np.sqrt, [POSITIVE], 0.5),
    "cbrt": (mpmath.cbrt, np.cbrt, [POSITIVE], 1),
    "pow": (mpmath.power, np.power, [abs(MODEST), spread(6, -8, 6.5)], 1),
    "hypot": (mpmath.hypot, np.hypot, [MODEST, EXPONENTS], 2.5),
    "atan2": (mpmath.atan2, np.arctan2, [MODEST, EXPONENTS], 2.5),
    "sinh": (mpmath.sinh, np.sinh, [EXPONENTS], 2.5),
    "cosh": (mpmath.cosh, np.cosh, [EXPONENTS], 2.5),
    "tanh": (mpmath.tanh, np.tanh, [MODEST], 2.5),
    "asinh": (mpmath.asinh, np.arcsinh, [ANY], 2.5),
    "acosh": (mpmath.acosh, np.arccosh, [1 + abs(MODEST)], 2.5),
    "atanh": (mpmath.atanh, np.arctanh, [UNIT], 2.5),
}
EXACT = {
    "floor": np.floor,
    "ceil": np.ceil,
    "trunc": np.trunc,
    "rint": np.rint,
    "round": lambda x: np.where(abs(np.modf(x)[0]) >= 0.5, np.trunc(x) + np.sign(x), np.trunc(x)),
    "fabs": np.fabs,
    "fmod": np.fmod,
    "copysign": np.copysign,
    "fmax": np.fmax,
    "fmin": np.fmin,
}
# Every other name for each function above.
FORMS = {
    "sin": "sinf _CIsin _libm_sse2_sin_precise __libm_sse2_sin __libm_sse2_sinf",
    "cos": "cosf _CIcos _libm_sse2_cos_precise __libm_sse2_cos __libm_sse2_cosf",
    "tan": "tanf _CItan _libm_sse2_tan_precise __libm_sse2_tan __libm_sse2_tanf",
    "asin": "asinf _CIasin _libm_sse2_asin_precise __libm_sse2_asin __libm_sse2_asinf",
    "acos": "acosf _CIacos _libm_sse2_acos_precise __libm_sse2_acos __libm_sse2_acosf",
    "atan": "atanf _CIatan _libm_sse2_atan_precise __libm_sse2_atan __libm_sse2_atanf",
    "exp": "expf _CIexp _libm_sse2_exp_precise __libm_sse2_exp __libm_sse2_expf",
    "log": "logf _CIlog _libm_sse2_log_precise __libm_sse2_log __libm_sse2_logf",
    "log10": "log10f _CIlog10 _libm_sse2_log10_precise __libm_sse2_log10 __libm_sse2_log10f",
    "pow": "powf _CIpow _libm_sse2_pow_precise __libm_sse2_pow __libm_sse2_powf",
    "sqrt": "sqrtf _CIsqrt _libm_sse2_sqrt_precise",
    "atan2": "atan2f _CIatan2 __libm_sse2_atan2",
    "sinh": "sinhf _CIsinh",
    "cosh": "coshf _CIcosh",
    "tanh": "tanhf _CItanh",
    "exp2": "exp2f",
    "log2": "log2f",
    "cbrt": "cbrtf",
    "hypot": "hypotf _hypot _hypotf",
    "floor": "floorf",
    "ceil": "ceilf",
    "trunc": "truncf",
    "round": "roundf",
    "rint": "rintf nearbyint nearbyintf",
    "fmod": "fmodf _CIfmod",
    "copysign": "copysignf _copysign",
    "fmax": "fmaxf",
    "fmin": "fminf",
}


def forms(name):
    """Each form, and the type that it works in."""
    for form in [name, *FORMS.get(name, "").split()]:
        yield form, np.float32 if form.endswith("f") else np.float64


def evaluate(crt, form, arguments):
    caller = f"map_{'sse_' * ('sse2' in form)}{'float' if form.endswith('f') else 'double'}"
    if form.startswith("_CI"):
        caller = f"map_x87_{len(arguments)}"
    x, y = (crt.put(np.asarray(arguments[index], "<f8").tobytes()) for index in (0, -1))
    crt(caller, crt.guest.export(form), x, y, len(arguments[0]))
    return np.frombuffer(crt.read(x, 8 * len(arguments[0])))


@functools.cache
def truth(name, dtype):
    """The arguments that fit `dtype`, and the true results as the sum of two doubles."""
    function, _, arguments, _ = ROUNDED[name]
    with np.errstate(all="ignore"), mpmath.workprec(160):
        rows = np.array(arguments).astype(dtype).astype(float).T
        rows = rows[np.isfinite(rows).all(axis=1) & rows.all(axis=1)]
        exact = [function(*map(mpmath.mpf, row)) for row in rows]
        high = np.array([float(each) for each in exact])
        low = np.array([float(each - float(each)) for each in exact])
        fits = np.isfinite(high.astype(dtype))
    return rows[fits].T, high[fits], low[fits]


def every_pair(values, count):
    return np.array(np.meshgrid(*[values] * count)).reshape(count, -1)


@pytest.mark.parametrize("name", ROUNDED)
def test_accuracy_in_every_calling_convention(crt, name):
    for form, dtype in forms(name):
        arguments, high, low = truth(name, dtype)
        ulps = abs(evaluate(crt, form, arguments) - high - low) / np.spacing(
            abs(high).astype(dtype)
        )
        assert len(ulps) >= SAMPLES // 3
        assert ulps.max() <= (ROUNDED[name][3] if dtype is np.float64 else 0.501), form


@pytest.mark.parametrize("name", ROUNDED)
def test_zeros_infinities_and_domain_errors(crt, name):
    _, function, arguments, _ = ROUNDED[name]
    special = every_pair(SPECIAL, len(arguments))
    for form in (form for form, dtype in forms(name) if dtype is np.float64):
        with np.errstate(all="ignore"):
            found, expected = evaluate(crt, form, special), function(*special)
        np.testing.assert_allclose(found, expected, rtol=1e-15, err_msg=form)
        assert (np.signbit(found) == np.signbit(expected))[expected == 0].all(), form


@pytest.mark.parametrize("name", EXACT)
def test_exact_functions(crt, name):
    function = EXACT[name]
    values = [
        *SPECIAL[:-1],
        0.49999999999999994,
        1.5,
        2.5,
        -0.5,
        2.0**52 - 0.5,
        5e-324,
        *MODEST[::9],
    ]
    for form, dtype in forms(name):
        arguments = every_pair(np.array(values, dtype), getattr(function, "nin", 1))
        with np.errstate(all="ignore"):
            found, expected = evaluate(crt, form, arguments), function(*arguments)
        np.testing.assert_array_equal(found, expected, err_msg=form)
        if name not in ("fmax", "fmin"):  # C lets these give either zero
            assert (np.signbit(found) == np.signbit(expected))[expected == 0].all(), form


def test_taking_doubles_apart(crt):
    out = crt.put(bytes(8))
    for x in [*SPECIAL, 5e-324, -1234.75]:
        fraction = crt("frexp", x, out, returns="f64")
        assert repr((fraction, *crt.unpack("i", out))) == repr(math.frexp(x))
        fraction = crt("modf", x, out, returns="f64")
        assert repr((fraction, *crt.unpack("d", out))) == repr(math.modf(x))
        for name in ("ldexp", "scalbn"):
            for n in (-1075, -1, 0, 900):
                assert repr(crt(name, x, n, returns="f64")) == repr(math.ldexp(x, n))


def test_rounding_to_integers(crt):
    values = [-2.5, -0.4, 0.5, 1.5, 1e6]
    for name, kind in [("lrint", float), ("lrintf", Float32)]:
        assert [crt.signed(name, kind(x)) for x in values] == [round(x) for x in values]
    for name, kind in [("lround", float), ("lroundf", Float32)]:
        assert [crt.signed(name, kind(x)) for x in values] == [-3, 0, 1, 2, 10**6]


def control_words(crt):
    out = crt.put(bytes(8))
    crt("control_words", out)
    x87, sse = crt.unpack("H2xI", out)
    return x87, sse & ~0x3F  # without the flags that arithmetic raises


@pytest.mark.parametrize("name", ["_ftol", "_ftol2", "_ftol2_sse"])
def test_ftol_truncates_to_64_bits(crt, name):
    for x in (2.9, -2.9, 0.0, 3e9, -1e15 - 0.5):
        assert crt("call_x87", crt.guest.export(name), 1, x, returns="i64") == int(x)
    assert control_words(crt) == (0x027F, 0x1F80)


def test_classes_of_numbers(crt):
    nan, infinite, zero, normal, subnormal = 2, 1, 0, -1, -2
    for x, double, single in [
        (math.nan, nan, nan),
        (-math.inf, infinite, infinite),
        (-0.0, zero, zero),
        (1e-40, normal, subnormal),
        (1e-310, subnormal, zero),
    ]:
        found = [crt("_dclass", x), crt("_dtest", struct.pack("<d", x))]
        found += [crt("_fdclass", Float32(x)), crt("_fdtest", struct.pack("<f", x))]
        assert np.array(found).astype(np.int16).tolist() == [double, double, single, single]
        assert (crt("_isnan", x), crt("_finite", x)) == (math.isnan(x), math.isfinite(x))
    assert crt.unpack("d", crt("imported_data", 3)) == (math.inf,), "_HUGE"
    assert crt.word(crt("imported_data", 4)) == 0, "_adjust_fdiv"


def test_numeric_limits_finds_its_constants(crt):
    found = [crt.unpack(code, crt("imported_data", 5 + n))[0] for n, code in enumerate("ddff")]
    assert list(map(str, found)) == ["inf", "nan", "inf", "nan"], "_Inf _Nan _FInf _FNan"


@pytest.mark.parametrize("name", ["_controlfp", "_control87"])
def test_controlfp_sets_precision_and_rounding(crt, name):
    precision, single, rounding, down = 0x30000, 0x20000, 0x300, 0x100
    assert crt(name, 0, 0) == 0x9001F  # Visual C++'s _CW_DEFAULT
    assert crt(name, single, precision) == 0xA001F
    assert control_words(crt) == (0x007F, 0x1F80)
    now = crt.put_words(0)
    assert (crt("_controlfp_s", now, down, precision | rounding), crt.word(now)) == (0, 0x8011F)
    assert control_words(crt) == (0x077F, 0x3F80)
    assert crt.signed("lrint", 1.9) == 1


def test_the_runtime_has_no_x87_transcendentals():
    """Their last bit differs between CPUs and Unicorn, which would split the engines."""
    image = read_image(bundled("runtime", "runtime.dll"))
    (code,) = (each.content for each in image.sections if Protection.EXECUTE in each.protection)
    decoder = capstone.Cs(capstone.CS_ARCH_X86, capstone.CS_MODE_32)
    decoder.skipdata = True
    used = {mnemonic for _, _, mnemonic, _ in decoder.disasm_lite(bytes(code), 0)}
    assert "sqrtsd" in used
    assert not used & {"fsin", "fcos", "fsincos", "fptan", "fpatan", "f2xm1", "fyl2x", "fyl2xp1"}
