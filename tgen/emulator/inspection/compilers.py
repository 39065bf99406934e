"""Which compiler probably made a binary. A header proves nothing, but is seldom wrong."""

import re

from tgen.emulator.images.pe import GNU_LINKER, Image

# The first linker of each release.
_VISUAL_CPP = {
    (5, 0): "5.0",
    (6, 0): "6.0",
    (7, 0): "2002",
    (7, 10): "2003",
    (8, 0): "2005",
    (9, 0): "2008",
    (10, 0): "2010",
    (11, 0): "2012",
    (12, 0): "2013",
    (14, 0): "2015",
    (14, 10): "2017",
    (14, 20): "2019",
    (14, 30): "2022 or later",
}
_GCC_VERSION = re.compile(rb"GCC: \([ -'*-~]{0,80}\) ([0-9][0-9.]{0,9})")


def compiler_of(image: Image) -> str:
    return "{} (linker {}.{})".format(_name(image), *image.linker_version)


def _name(image: Image) -> str:
    version, sections = image.linker_version, {each.name for each in image.sections}
    if "UPX0" in sections:
        return "hidden by the packer UPX; run `upx -d` on a copy first"
    if image.headers.startswith(b"MZP"):
        return "Delphi or C++Builder"
    if b"Rich" in image.headers:  # the mark of Microsoft's linker
        releases = [name for first, name in _VISUAL_CPP.items() if first <= version]
        return f"Visual C++ {releases[-1] if releases else '4 or older'}"
    if version[0] == GNU_LINKER:
        notes = (_GCC_VERSION.search(each.content) for each in image.sections)
        note = next(filter(None, notes), None)
        return f"MinGW, GCC {note[1].decode()}" if note else "MinGW"
    return "Clang, or another that links with LLD" if version == (14, 0) else "unknown"
