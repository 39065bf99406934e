"""Rebuild the table of what Windows' functions pop: `python -m binaries.stdcall_sizes`.

MinGW's import libraries spell a stdcall function `_Name@BYTES`, and a cdecl one `_Name`.
"""

import re
import subprocess
from collections import defaultdict
from pathlib import Path

from tgen.emulator.windows.dll_names import is_of_windows
from tgen.emulator.windows.stdcall import TABLE


def _mingw(tool: str, *arguments: str) -> str:
    return subprocess.check_output([f"i686-w64-mingw32-{tool}", *arguments], text=True)


def main() -> None:
    folder = Path(_mingw("gcc", "-print-file-name=libkernel32.a").strip()).parent
    sizes = defaultdict(set)
    for library in folder.glob("lib*.a"):
        if is_of_windows(library.stem.removeprefix("lib")):
            listing = _mingw("nm", "--defined-only", str(library))
            for name, size in re.findall(r" I __imp__(\w+)(?:@(\d+))?$", listing, re.MULTILINE):
                sizes[name].add(int(size or 0))
    names = defaultdict(list)
    for name, (size, *others) in sorted(sizes.items()):
        if size and not size % 4 and not others:  # where DLLs disagree, the profile must say
            names[size].append(name)
    lines = [f"{size} {' '.join(names[size])}\n" for size in sorted(names)]
    TABLE.write_text("# Made by binaries/stdcall_sizes.py: bytes, then names.\n" + "".join(lines))


if __name__ == "__main__":
    main()
