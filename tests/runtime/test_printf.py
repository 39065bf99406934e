import logging
import math
import struct

import pytest

from tgen.emulator import FaultKind, Int64

# What the headers of Visual C++ 2015 and later pass for each old function.
AS_SPRINTF, AS_SNPRINTF, PLAIN = Int64(1), Int64(2), Int64(0)


@pytest.mark.parametrize(
    ("template", "arguments", "expected"),
    [
        (b"%d|%5i|%-5d|%05d|%+d|% d", [-1, 42, 42, -42, 42, 42], b"-1|   42|42   |-0042|+42| 42"),
        (b"%u|%x|%#X|%#o|%#x", [-1, 255, 255, 8, 0], b"4294967295|ff|0XFF|010|0"),
        (b"%.3d|%06.3d|%.0d|%hd|%hhu", [5, -5, 0, 65535, 257], b"005|  -005||-1|1"),
        (b"%I64d|%llx|%ld", [Int64(-(2**40)), Int64(2**40), 7], b"-1099511627776|10000000000|7"),
        (b"%*d|%*d|%.*f", [4, 1, -4, 1, 2, 0.126], b"   1|1   |0.13"),
        (b"%f|%08.2f|%+.0f|%#.0f", [0.1, -3.14159, 7.6, 2.0], b"0.100000|-0003.14|+8|2."),
        (b"%e|%G|%g|%g", [12345.678, 1e-10, 0.5, -0.0], b"1.234568e+004|1E-010|0.5|-0"),
        (b"%05f|%f", [math.inf, -math.inf], b"  inf|-inf"),
        (b"%s|%5s|%.2s|%s|%c", [b"\xe9", b"ab", b"abc", 0, 65], b"\xe9|   ab|ab|(null)|A"),
        (b"%ls|%S|%p|100%%", ["wide", "\u4e16", 0xBEEF], b"wide|?|0000BEEF|100%"),
        (b"%hS|%C|%hC|%lc", [b"narrow", 0x4E16, 0x141, 0xE9], b"narrow|?|A|\xe9"),
    ],
)
def test_conversions(crt, template, arguments, expected):
    to = crt.put(b"." * 80)
    assert crt("sprintf", to, template, *arguments) == len(expected)
    assert crt.text(to) == expected


@pytest.mark.parametrize("template", [b"%n", b"%a", b"50%", b"%999999999d", b"%900000d%900000d"])
def test_what_cannot_be_formatted_is_a_named_fault(crt, template):
    fault = crt.fault("sprintf", crt.put(bytes(8)), template, 1, 1)
    assert fault.kind == FaultKind.UNIMPLEMENTED_IMPORT and "printf" in fault.cause


@pytest.mark.parametrize(
    ("name", "before", "result", "written"),
    [
        ("_snprintf", [5], 4, b"1234\0."),
        ("_snprintf", [4], 4, b"1234.."),
        ("_snprintf", [3], -1, b"123..."),
        ("_vsnprintf", [3], -1, b"123..."),
        ("vsprintf", [], 4, b"1234\0."),
        ("sprintf_s", [5], 4, b"1234\0."),
        ("vsprintf_s", [5], 4, b"1234\0."),
        ("_snprintf_s", [6, 2], -1, b"12\0..."),
        ("_vsnprintf_s", [4, -1], -1, b"123\0.."),
    ],
)
def test_older_functions_at_the_end_of_their_buffer(crt, name, before, result, written):
    to = crt.put(b"......")
    value = crt.put_words(1234) if "v" in name else 1234
    assert (crt.signed(name, to, *before, b"%d", value), crt.read(to, 6)) == (result, written)


@pytest.mark.parametrize(
    ("name", "options", "before", "result", "written"),
    [
        ("__stdio_common_vsprintf", AS_SPRINTF, [-1], 5, b"1e+20\0."),
        ("__stdio_common_vsprintf", AS_SNPRINTF, [3], 5, b"1e\0...."),
        ("__stdio_common_vsprintf", AS_SNPRINTF, [0], 5, b"......."),
        ("__stdio_common_vsprintf_s", PLAIN, [6], 5, b"1e+20\0."),
        ("__stdio_common_vsnprintf_s", PLAIN, [6, 1], -1, b"1\0....."),
    ],
)
def test_the_universal_runtimes_functions(crt, name, options, before, result, written):
    to = crt.put(b".......")
    assert crt.signed(name, options, to, *before, b"%g", 0, struct.pack("<d", 1e20)) == result
    assert crt.read(to, 7) == written


def test_measuring_and_overflowing(crt):
    assert crt("_snprintf", 0, 0, b"%d", 1234) == 4
    assert crt.fault("sprintf_s", b"....", 4, b"%d", 1234).kind == FaultKind.ABORT


def test_the_console_goes_to_the_log_without_control_characters(crt, caplog):
    caplog.set_level(logging.DEBUG, "tgen.guest")
    streams, values = crt("__iob_func"), crt.put_words(7)
    assert crt("imported_data", 2) == streams, "_iob"
    out, errors = streams + 32, crt("__acrt_iob_func", 2)
    assert crt("printf", b"a%d\n", 1) == 3
    crt("vprintf", b"b%d", values)
    crt("fprintf", out, b"c%s", b"\x1b[2J")
    crt("vfprintf", errors, b"d%d", values)
    crt("__stdio_common_vfprintf", PLAIN, out, b"e%d", 0, values)
    crt("puts", b"f%d")
    crt("fputs", b"g", out)
    assert (crt("putchar", ord("h")), crt("fputc", ord("i"), out)) == (ord("h"), ord("i"))
    assert crt("fwrite", b"jklmn", 2, 2, out) == 2
    crt("OutputDebugStringA", b"o")
    assert crt("fflush", out) == 0
    crt("OutputDebugStringW", "p")
    crt("_close", 99)
    crt("perror", b"q")
    assert (
        " ".join(caplog.messages) == "a1 b7 c?[2J d7 e7 f%d g h i jklm o p q: Bad file descriptor"
    )
    assert crt.machine.output.startswith(b"a1\nb7c\x1b[2Jd7e7f%d\nghijklmop")


def test_the_console_keeps_only_its_end_and_a_report_shows_it(crt):
    crt("printf", b"%100000s\nno \x1b map", b"x")
    assert len(crt.machine.output) == 64 << 10
    assert crt.fault("abort").report.endswith("\n  no ? map")


def test_wide_formats(crt):
    to, values = crt.put(bytes(40)), crt.put_words(crt.put("\u4e16"), crt.put(b"a"))
    assert crt("_vsnwprintf", to, 20, "%s%S", values) == 2
    assert crt.read(to, 6) == "\u4e16a\0".encode("utf-16-le")
    assert crt("__stdio_common_vswprintf", PLAIN, to, 20, "<%ls%s", 0, values) == 3
    assert crt.read(to, 8) == "<\u4e16a\0".encode("utf-16-le")
