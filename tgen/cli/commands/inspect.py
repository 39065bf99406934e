"""`tgen inspect`: what a binary holds, and which of its imports tgen supplies."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tgen.errors import InputError

if TYPE_CHECKING:
    from tgen.emulator import Image
    from tgen.profile.template import NeededDll

Binary = Annotated[Path, typer.Argument(help="A 32-bit Windows EXE or DLL.", show_default=False)]
Disassemble = Annotated[
    str | None,
    typer.Option(
        "--disassemble",
        "-d",
        metavar="ADDRESS|EXPORT",
        help="Show only the code there. An address is hexadecimal, at the preferred base.",
    ),
]
Count = Annotated[int, typer.Option(metavar="N", help="How many instructions to show.")]
Toml = Annotated[
    bool, typer.Option("--toml", help="Show only the starting profile, to save in this folder.")
]


def inspect(
    binary: Binary, place: Disassemble = None, count: Count = 32, toml: Toml = False
) -> None:
    """Show a binary's exports, imports and start-up code, and a starting profile. Nothing runs."""
    from tgen.emulator.images.pe import read_binary, read_image
    from tgen.emulator.inspection.summary import code_at
    from tgen.profile.hashed_files import hashes
    from tgen.profile.template import needed_dlls, starting_profile

    data = read_binary(binary)
    image = read_image(data, binary.name)
    if place is not None:
        _print(code_at(image, _location(image, place), count))
        return
    needed = needed_dlls(binary, image)
    if not toml:
        _print(_overview(image, data, needed))
        typer.echo("\nA starting profile, which --toml prints alone:\n")
    _print(starting_profile(binary, image, hashes(data)[0], needed))


def _location(image: "Image", place: str) -> int | str:
    """An address, or an export's name. An ordinal is written as the overview shows it."""
    if place in image.exports:
        return place
    if re.fullmatch(r"#\d{1,5}", place) and int(place[1:]) in image.exports:
        return image.preferred_base + image.exports[int(place[1:])]
    return int(place, 16) if re.fullmatch(r"(0x)?[0-9a-f]+", place, re.IGNORECASE) else place


def _overview(image: "Image", data: bytes, needed: list["NeededDll"]) -> Iterator[str]:
    from tgen.emulator import Machine
    from tgen.emulator.inspection import summary as inspection
    from tgen.profile.hashed_files import hashes
    from tgen.profile.loading import matching_specs
    from tgen.profile.shims import Shims

    sha256, md5 = hashes(data)
    specs = matching_specs(data)
    facts = {
        "File": f"{image.name}, {len(data):,} bytes",
        "SHA-256": sha256,
        "MD5": md5,
        **dict(inspection.summary(image)),
        "Profile": ", ".join(spec.name for spec in specs) or "none of the built-in ones",
    }
    yield from (f"{name + ':':<13}{value}" for name, value in facts.items())
    with Machine() as machine:
        for spec in specs:
            machine.provide(*Shims(spec).all)
        for dll in needed:
            with suppress(InputError):  # its imports then show as traps
                machine.load_all(*filter(None, [dll.image]))
        parts = [inspection.sections(image), inspection.exports(image)]
        if image.tls_callbacks:
            parts.append(inspection.tls_callbacks(image))
        supplier = machine.process.linker.supplier
        parts.append(inspection.imports("Imports", image.imports, supplier))
        if image.delay_imports:
            parts.append(inspection.imports("Delay imports", image.delay_imports, supplier))
        for part in parts:
            yield from ("", *part)
    yield from ("", f"Needed DLLs ({len(needed):,}):")
    width = max((len(dll.name) for dll in needed), default=0)
    for dll in needed:
        through = "" if dll.needed_by == image.name else f" (for {dll.needed_by})"
        yield f"  {dll.name:<{width}}  {dll.state}{through}"


def _print(lines: Iterable[str]) -> None:
    # Names come from the file, and must not drive the terminal.
    typer.echo("\n".join(re.sub(r"[\x00-\x1f\x7f-\x9f]", "?", line) for line in lines))
