"""Imports, exports, relocations and sections, in numbers that no linker would write."""

import struct

import pefile
import pytest

from tests import outside
from tests import pe_files as files
from tgen import limits
from tgen.emulator import BadBinaryError, Machine, read_image


@pytest.mark.parametrize("find", [outside.zlib1, outside.libtcod])
def test_other_peoples_binaries_read_as_pefile_reads_them(find):
    image, theirs = read_image(find()), pefile.PE(find())
    assert [
        (each.dll, each.symbol, image.preferred_base + each.offset) for each in image.imports
    ] == [
        (library.dll.decode(), each.name.decode() if each.name else each.ordinal, each.address)
        for library in theirs.DIRECTORY_ENTRY_IMPORT
        for each in library.imports
    ]
    assert image.exports == {
        key: each.address
        for each in theirs.DIRECTORY_ENTRY_EXPORT.symbols
        for key in (each.ordinal, each.name.decode())
    }
    assert image.relocations().tolist() == [
        each.rva
        for block in theirs.DIRECTORY_ENTRY_BASERELOC
        for each in block.entries
        if each.type
    ]


def test_every_import_up_to_the_limit_is_bound_and_can_be_again():
    data = files.with_imports(limits.IMPORTS)
    with Machine() as machine:
        for _ in range(2):
            module = machine.load(data)
            last = module.imports[-1]
            assert str(last) == f"other.dll!f{limits.IMPORTS - 1:07}"
            assert machine.read_u32(module.base + last.offset) == module.bindings[last]


def test_every_export_up_to_the_limit_is_found():
    exports = read_image(files.with_exports(limits.EXPORTS)).exports
    assert exports[f"f{limits.EXPORTS - 1:07}"] == exports[limits.EXPORTS] == files.START + 40


def test_a_forwarded_export_is_left_out():
    data = bytearray(files.with_exports(2))
    struct.pack_into("<I", data, files.START + 44, files.START + 8)
    assert read_image(bytes(data)).exports.keys() == {2, "f0000001"}


@pytest.mark.parametrize("base", [0x0001_0000, 0x5000_0000])
def test_an_unaligned_address_moves_up_and_down(base):
    data = files.with_relocations(1, per_block=1)
    with Machine() as machine:
        machine.load(data, base=base)
        assert machine.read_u32(base + len(data) - 4) == base


@pytest.mark.parametrize(
    ("words", "make"),
    [
        ("16,384 imports", lambda: files.with_imports(limits.IMPORTS + 1)),
        ("16,384 imports", lambda: files.with_imports(1000, libraries=10_000)),
        (
            "16,384 libraries",
            lambda: files.with_imports(1, libraries=10**5).replace(
                struct.pack("<I", files.START + 20 * 100_001 + 20) + bytes(6), bytes(10)
            ),
        ),
        ("65,536 exports", lambda: files.with_exports(1, claimed=2**32 - 1)),
        ("outside the image", lambda: files.with_exports(1, claimed=60_000)),
        ("4,096 bytes in one name", lambda: files.with_exports(1, stem=b"f" * 5000)),
        ("bytes of names", lambda: files.with_imports(1, libraries=5000, stem=b"f" * 4000)),
        ("bytes of relocations", lambda: files.library(b"1", {files.RELOCATIONS: 2**31})),
        ("blocks of relocations", lambda: files.with_relocations(200_000, per_block=1)),
        (
            "relocation of type 3",
            lambda: files.library(
                struct.pack("<IIH", 2**32 - 1, 10, 0x3FFF), {files.RELOCATIONS: 10}
            ),
        ),
        (
            "sections overlap",
            lambda: files.library(bytes(9000), sections=[(files.START, 9000)] * 96),
        ),
    ],
)
def test_an_absurd_table_is_refused_with_the_reason(words, make):
    with Machine() as machine, pytest.raises(BadBinaryError, match=words):
        machine.load(make(), base=0x5000_0000)
