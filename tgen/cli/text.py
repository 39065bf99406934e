"""Numbers and tables, as people read them."""

from collections.abc import Mapping, Sequence


def chunks(count: int) -> str:
    return "1 chunk" if count == 1 else f"{count:,} chunks"


def duration(seconds: float) -> str:
    for unit, length in (("days", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:,.1f} {unit}"
    return f"{max(seconds, 1):.0f} s"


def size(count: int) -> str:
    from rich.filesize import decimal

    return decimal(count)


def print_table(heads: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Plain columns that are never cut short, so that keys and ids can be copied."""
    lines = [heads, *(["-" if cell is None else str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(map(str.ljust, line, widths)).rstrip())


def with_options(profile: str | None, options: Mapping[str, object]) -> str:
    return " ".join([profile or "-", *(f"{name}={value}" for name, value in options.items())])
