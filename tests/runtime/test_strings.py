import curses.ascii as classes
import itertools
import random

import pytest

from tgen.emulator import FaultKind

SIZES = [*range(36), 47, 48, 63, 64, 65, 79, 80, 81, 127, 128, 129, 143, 144, 145, 1000]
WORDS = [b"", b"a", b"ab", b"abc", b"aBd", b"ABC", b"a_", b"\xe9b"]


def order(a, b):
    return (a > b) - (a < b)


@pytest.mark.parametrize("name", ["memcpy", "memmove"])
def test_copies_of_every_size_and_overlap(crt, name):
    before = random.Random(0).randbytes(3200)
    base = crt.put(before)
    for size, shift in itertools.product(SIZES, [-1001, -17, -1, 0, 3, 16, 70, 1001]):
        source, expected = 1100, bytearray(before)
        expected[source + shift : source + shift + size] = before[source : source + size]
        crt.write(base, before)
        assert crt(name, base + source + shift, base + source, size) == base + source + shift
        assert crt.read(base, 3200) == expected, (size, shift)


def test_memset_of_every_size(crt):
    base = crt.put(bytes(1100))
    for size in SIZES:
        assert crt("memset", base + 3, 0x1A5, size) == base + 3
        assert crt.read(base, 1100) == bytes(3) + b"\xa5" * size + bytes(1097 - size)


def test_nothing_reads_past_the_end_of_memory(crt):
    end, other = crt.machine.heap.end, crt.put(b"x" * 40)
    crt.write(end - 40, b"x" * 39 + b"\0")
    for size in range(1, 40):
        assert crt("strlen", end - size) == size - 1
        crt("memcpy", other, end - size, size)
        assert crt("memcmp", other, end - size, size) == crt("strcmp", other, end - size) == 0


def test_memcmp_and_memchr(crt):
    for at in range(11):
        low, high = b"\0" * at + b"\x01\xff\xff\xff", b"\0" * at + b"\x80\0\0\0"
        assert crt.signed("memcmp", low, high, at + 4) < 0 < crt.signed("memcmp", high, low, at + 4)
        assert crt("memcmp", low, high, at) == 0
        base = crt.put(high)
        assert (crt("memchr", base, -128, at + 1), crt("memchr", base, 128, at)) == (base + at, 0)


def test_comparisons(crt):
    narrow = {word: crt.put(word) for word in WORDS}
    wide = {word: crt.put(word.decode("latin-1")) for word in WORDS}
    for a, b in itertools.product(WORDS, repeat=2):
        for name, texts, key in [
            ("strcmp", narrow, lambda text: text),
            ("wcscmp", wide, lambda text: text),
            ("_stricmp", narrow, bytes.lower),
            ("_strcmpi", narrow, bytes.lower),
            ("strncmp", narrow, lambda text: text[:2]),
            ("wcsncmp", wide, lambda text: text[:2]),
            ("_strnicmp", narrow, lambda text: text[:2].lower()),
        ]:
            assert order(crt.signed(name, texts[a], texts[b], 2), 0) == order(key(a), key(b))


def test_lengths_and_searches(crt):
    text = b"mississippi, \xe9"
    base = crt.put(text)

    def found(index):
        return base + index if index >= 0 else 0

    assert (crt("strlen", base), crt("strnlen", base, 4), crt("strnlen", base, 99)) == (14, 4, 14)
    assert crt("wcslen", "h\u0100ll") == 4
    for c in b"msp\xe9z\0":
        assert crt("strchr", base, c) == found((text + b"\0").find(c))
        assert crt("strrchr", base, c) == found((text + b"\0").rfind(c))
    for part in (b"", b"issip", b", \xe9", b"\xe9x", b"z"):
        assert crt("strstr", base, part) == found(text.find(part))
    for letters in (b"", b"ims", b"p,", b"z"):
        first = min((text.find(c) for c in letters if c in text), default=-1)
        assert crt("strspn", base, letters) == len(text) - len(text.lstrip(letters))
        assert crt("strcspn", base, letters) == (len(text) if first < 0 else first)
        assert crt("strpbrk", base, letters) == found(first)


@pytest.mark.parametrize(
    ("name", "arguments", "expected"),
    [
        ("strcpy", [b"xyz"], b"xyz\0...."),
        ("strcat", [b"xyz"], b"Abxyz\0.."),
        ("strncpy", [b"xyz", 2], b"xy\0....."),
        ("strncpy", [b"xyz", 6], b"xyz\0\0\0.."),
        ("strncat", [b"xyz", 2], b"Abxy\0..."),
        ("_strlwr", [], b"ab\0....."),
        ("_strupr", [], b"AB\0....."),
        ("wcscpy", ["xy"], b"x\0y\0\0\0.."),
    ],
)
def test_writers_give_back_their_destination(crt, name, arguments, expected):
    to = crt.put(b"Ab\0.....")
    assert crt(name, to, *arguments) == to
    assert crt.read(to, 8) == expected


def test_wcscat_and_strdup(crt):
    to = crt.put("ab\0...")
    assert crt.read(crt("wcscat", to, "cd"), 12).decode("utf-16-le") == "abcd\0."
    copy = crt("_strdup", b"hill")
    assert (crt.text(copy), crt("_msize", copy), crt("_strdup", 0)) == (b"hill", 5, 0)


@pytest.mark.parametrize(
    ("name", "arguments", "room", "expected"),
    [
        ("memcpy_s", [b"xyz", 3], 3, b"xyz....."),
        ("memmove_s", [b"xyz", 3], 3, b"xyz....."),
        ("strcpy_s", [b"xyz"], 4, b"xyz\0...."),
        ("strcat_s", [b"xyz"], 6, b"Abxyz\0.."),
        ("strncpy_s", [b"xyzw", 3], 4, b"xyz\0...."),
    ],
)
def test_checked_writers_abort_when_one_byte_is_missing(crt, name, arguments, room, expected):
    to = crt.put(b"Ab\0.....")
    fault = crt.fault(name, to, room - 1, *arguments)
    assert fault.kind == FaultKind.ABORT and name in fault.cause
    assert crt(name, to, room, *arguments) == 0
    assert crt.read(to, 8) == expected


def test_strncpy_s_can_truncate(crt):
    to = crt.put(b"........")
    assert (crt("strncpy_s", to, 3, b"xyzw", -1), crt.text(to)) == (80, b"xy")


@pytest.mark.parametrize("name", ["strtok", "strtok_s"])
@pytest.mark.parametrize("text", [b"  hill, dale,,sea", b"one ", b", ,", b""])
def test_tokens(crt, name, text):
    rest, found = crt.put_words(0), []
    token = crt(name, text, b" ,", rest)
    while token:
        found.append(crt.text(token))
        token = crt(name, 0, b" ,", rest)
    assert found == text.replace(b",", b" ").split()


def test_character_classes(crt):
    tests = ("isalnum", "isalpha", "iscntrl", "isdigit", "isgraph", "islower", "isprint")
    for name in (*tests, "ispunct", "isspace", "isupper", "isxdigit"):
        members = [c for c in [-1, *range(129), 255] if crt(name, c)]
        assert members == list(filter(getattr(classes, name), range(128))), name
    assert bytes(crt("tolower", c) for c in range(256)) == bytes(range(256)).lower()
    assert bytes(crt("toupper", c) for c in range(256)) == bytes(range(256)).upper()


def test_the_table_that_inlined_character_tests_read(crt):
    table = crt("__pctype_func")
    assert crt.word(crt("imported_data", 0)) == table, "_pctype"
    assert crt.word(crt("imported_data", 1)) == crt("___mb_cur_max_func") == 1, "__mb_cur_max"
    end_of_file, *entries = crt.unpack("257H", table - 2)
    assert end_of_file == 0
    for bit, test in {1: classes.isupper, 4: classes.isdigit, 8: classes.isspace}.items():
        assert [bool(entry & bit) for entry in entries] == [test(c) for c in range(256)]
    assert crt("_isctype", ord("a"), 0x83) == 0x82


def test_there_is_one_locale_and_no_environment(crt):
    assert [crt.text(crt("setlocale", 0, name)) for name in (0, b"", b"C")] == [b"C"] * 3
    assert crt("setlocale", 0, b"German") == crt("getenv", b"PATH") == 0
