"""Reading a list of chunks as people and spreadsheets save it. Nothing unclear is guessed."""

import csv
import io
import itertools
import logging
import os
import re
from collections.abc import Iterator
from decimal import Decimal
from json import detect_encoding
from pathlib import Path
from typing import NamedTuple, TextIO

from tgen import limits
from tgen.errors import InputError, LimitError
from tgen.terrain.areas import Coordinates, Listed

_LONGEST_LINE = 65_536
_MOST_TITLE_LINES = 100
_MOST_LINES_IN_A_ROW = 100  # each one has the whole row searched again
_SEPARATORS = "\t;|,"
"""In order of trust: beside any of the others, a comma is probably part of a cell."""

_NUMBER = re.compile(r"[+-]?[0-9]{1,30}(?:[.,][0-9]{0,30})?(?:[eE][+-]?[0-9]{1,2})?")
_GROUPED = re.compile(r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}")
_DIGIT, _LETTER = re.compile(r"\d"), re.compile(r"[^\W\d_]")
_TWO_NUMBERS = re.compile(r"\d[,;|\s]{1,8}[+-]?\d")
# A spreadsheet's failed formula, such as #N/A or #REF!, is a cell and not a comment.
_COMMENT = re.compile(r"//|```|#(?!N/A|[A-Z/0]+[!?])")
_TRAILING_COMMENT = re.compile(r"(?<=\d) +#.*")
_BRACKETED = re.compile(r"[(\[]{1,2}([^()\[\]]*)[)\]]{1,2},?")
_INSIDE_QUOTES = r'(?:[^"]|"")*+'
_QUOTED = re.compile(f'"{_INSIDE_QUOTES}"')
# The group is empty where a cell's quotation has not ended.
_QUOTED_CELL = re.compile(rf'(?:^|[,;|\t]) ?"{_INSIDE_QUOTES}("?)| "{_INSIDE_QUOTES}"')
_ENDS_IN_INCHES = re.compile(r'[^"\n]*"[^"\n]*\d""\n?')  # typed by hand: "disk 5""
_LABELLED = re.compile(
    r"""\b(?:(?:chunk|zone)[ _]?|c)?([xyz])["']? *+[:=] *+([+-]?[0-9]++(?:[.,][0-9]++)?)""",
    re.IGNORECASE,
)
_AXIS_NOISE = re.compile(r"chunk|zone|coord(?:inate)?|pos(?:ition)?|^c(?=[xyz]$)|[\W_]")
_TWO_WORD_AXIS = re.compile(r"\b(?:chunk|zone) (?=[xyz]\b)", re.IGNORECASE)
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+")
_AXIS_NAMES = {"x", "y", "z", "row", "col", "column", "lat", "lon", "latitude", "longitude"}
_SUMMARIES = {"total", "totals", "subtotal", "grand total", "sum", "average", "mean"}
_FULL_WIDTH = {chr(0xFEE0 + ord(mark)): mark for mark in "0123456789,;"}
_LOOK_ALIKES = str.maketrans(
    {**_FULL_WIDTH, "−": "-", "–": "-", "\N{NO-BREAK SPACE}": " ", "\ufeff": None, "\x1a": None}
)
_TITLE_OR_CHUNK = "could be a title or a chunk. Correct it, or start it with # to skip it."

log = logging.getLogger(__name__)


class _Row(NamedTuple):
    number: int
    text: str
    separator: str | None
    cells: list[str]
    is_labelled: bool = False
    """Whether it named its own axes, as in `x: 12, z: -30`. Its cells are then x and y."""

    def unclear(self, problem: str) -> InputError:
        shown = self.text if len(self.text) <= 60 else self.text[:60] + "…"
        return InputError(f"line {self.number}, {shown!r}, {problem}")


class _Header(NamedTuple):
    x: int
    y: int
    width: int
    separator: str | None
    ignores_z: bool


def read_chunk_list(path: Path | str) -> Listed:
    """The chunks that a text file lists, one to a line."""
    try:
        with open(path, "rb") as file:
            head = file.peek(4)
            if head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x1f\x8b")):
                raise InputError("This is a workbook or an archive, not text. Save it as CSV.")
            _check_length(os.fstat(file.fileno()).st_size)
            # Only titles and labels hold more than ASCII, so an old code page does no harm.
            with io.TextIOWrapper(file, detect_encoding(head), errors="replace") as text:
                reader = _Reader(text)
                listed = Listed(reader.chunks())
    except OSError as error:
        raise InputError(f"Cannot read the chunk list {path}: {error.strerror}.") from error
    except (InputError, csv.Error) as error:
        kind = LimitError if isinstance(error, LimitError) else InputError
        raise kind(f"{path}: {error}") from error
    if reader.line_with_z:
        log.warning(
            "%s: line %d names x, y and z, and the chunks were read from x and y. If y is a "
            "height, as in Minecraft, rename that column to height.",
            path,
            reader.line_with_z,
        )
    return listed


def _check_length(length: int) -> None:
    if length > limits.LIST_BYTES:
        raise LimitError(
            f"The list is longer than the limit of {limits.LIST_BYTES // limits.MIB} MiB. "
            "Split it, or give the area with --rect or --center."
        )


class _Reader:
    def __init__(self, text: TextIO) -> None:
        self._text = text
        self._header: _Header | None = None
        self.line_with_z = 0
        """The first header that has a z beside its x and y."""

    def chunks(self) -> Iterator[Coordinates]:
        rows = self._rows()
        for row in itertools.chain(_after_titles(rows), rows):
            if header := _as_header(row):
                self._header = header
                self.line_with_z = self.line_with_z or header.ignores_z * row.number
            elif row.cells[0].lower().rstrip(":") in _SUMMARIES:
                raise row.unclear("looks like a sum and not a chunk. Remove it.")
            else:
                header = None if row.is_labelled else self._header
                x, y = _by_header(row, header) if header else _by_position(row)
                yield _coordinate(row, x), _coordinate(row, y)

    def _rows(self) -> Iterator[_Row]:
        for number, line in _records(self._text):
            text = line.strip()
            comment = _COMMENT.match(text)
            line = text.lstrip("#/ ") if comment else _bare_line(line)
            separator = self._separator(line)
            row = _Row(number, text, separator, _split(line, separator))
            if comment:
                # NumPy writes its header as a comment; a sentence about x and y is not one.
                if _as_header(row) and {*map(_axis_name, row.cells)} <= {"", *_AXIS_NAMES}:
                    yield row
                elif (
                    self._header and min(self._header.x, self._header.y) and re.match(r"#\d", text)
                ):
                    raise row.unclear("could be a comment or a numbered row. Remove it, or its #.")
            elif labelled := _by_labels(row, line):
                yield labelled
            elif any(cell.strip("-=: ") for cell in row.cells):
                yield row

    def _separator(self, line: str) -> str | None:
        # Chosen for each line, which csv.Sniffer cannot do: pasted lists mix their separators.
        bare = _QUOTED.sub("", line).strip()
        if self._header and self._header.separator and self._header.separator in bare:
            return self._header.separator
        present = [mark for mark in _SEPARATORS if mark in bare]
        # The mark that sets two numbers apart is the separator; others belong to a label.
        for mark in (*present, None):
            if sum(bool(_NUMBER.fullmatch(cell.strip())) for cell in bare.split(mark)) >= 2:
                return mark
        return present[0] if present else None


def _records(text: TextIO) -> Iterator[tuple[int, str]]:
    """Numbered lines, joined where a quoted cell runs over several."""
    start, record, length = 0, "", 0
    for number, line in enumerate(iter(lambda: text.readline(_LONGEST_LINE), ""), 1):
        if len(line) == _LONGEST_LINE or "\0" in line:
            raise InputError(f"line {number} is not a line of text. Save the list as CSV.")
        length += len(line)
        _check_length(length)  # a pipe has no size to check beforehand
        # A stray quotation mark must not swallow the chunks below it.
        if record and (
            _TWO_NUMBERS.search(line.replace('""', "").partition('"')[0])
            or len(record) > _LONGEST_LINE
            or number - start >= _MOST_LINES_IN_A_ROW
        ):
            if not _ENDS_IN_INCHES.fullmatch(record):
                break
            yield start, record
            record = ""
        start, record = start if record else number, record + line.translate(_LOOK_ALIKES)
        if all(cell[1] != "" for cell in _QUOTED_CELL.finditer(record)):
            yield start, record
            record = ""
    if _ENDS_IN_INCHES.fullmatch(record):
        yield start, record
    elif record:
        raise InputError(f"line {start} opens a quotation that does not end. Close it.")


def _bare_line(line: str) -> str:
    """Without a comment after its numbers, or the brackets of a printed pair."""
    line = _TRAILING_COMMENT.sub("", line)
    bracketed = _BRACKETED.fullmatch(line.strip())
    return bracketed[1] if bracketed else line


def _split(line: str, separator: str | None) -> list[str]:
    line = line.replace("\n", " ")
    if separator is None:
        line = " ".join(_TWO_WORD_AXIS.sub("", line).split())
    (cells,) = csv.reader([line], delimiter=separator or " ", skipinitialspace=True)
    cells = [cell.strip().strip("'") for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _after_titles(rows: Iterator[_Row]) -> list[_Row]:
    """Read up to the header or the first bare chunk, and give back all that is not a title."""
    opening: list[_Row] = []
    for row in itertools.islice(rows, _MOST_TITLE_LINES):
        if _as_header(row):
            for above in opening:
                if above.separator == row.separator and _has_pair(above):
                    raise above.unclear(_TITLE_OR_CHUNK)
            return [row]
        opening.append(row)
        if _starts_with_numbers(row):
            break
    titles = list(itertools.takewhile(_is_title, opening))
    data = opening[len(titles) :]
    if titles and data and _names_other_axes(titles[-1], data[0]):
        raise titles[-1].unclear("does not name one x and one y column. Call them x and y.")
    if titles and not data:
        first = next((row for row in titles if _DIGIT.search(row.text)), titles[0])
        raise first.unclear("is not an x and a y, and the list has no chunks. Write, say, 12, -30.")
    if len(data) == 2 and not data[0].separator and _starts_with_numbers(data[1]):
        raise data[0].unclear(_TITLE_OR_CHUNK)
    return data


def _as_header(row: _Row) -> _Header | None:
    if any(_NUMBER.fullmatch(cell) for cell in row.cells):
        return None
    names = [_axis_name(cell) for cell in row.cells]
    # Lists made for Minecraft call the second axis z.
    second = "y" if "y" in names else "z"
    if names.count("x") != 1 or names.count(second) != 1:
        return None
    x, y = names.index("x"), names.index(second)
    between = names[min(x, y) + 1 : max(x, y)]
    if row.separator is None and {"and", "or", "then", ""} & set(between):
        return None
    return _Header(x, y, len(names), row.separator, {"y", "z"} <= {*names})


def _axis_name(cell: str) -> str:
    return _AXIS_NOISE.sub("", cell.lower())


def _names_other_axes(title: _Row, first: _Row) -> bool:
    like_a_header = title.separator is not None or len(title.cells) == len(first.cells)
    names_an_axis = any(_axis_name(cell) in _AXIS_NAMES for cell in title.cells)
    return like_a_header and (names_an_axis or _puts_x_second(title))


def _puts_x_second(title: _Row) -> bool:
    """As `tile_y, tile_x` does. If it were skipped as a title, every chunk would be turned."""
    names = (words for words in map(_WORD.findall, title.cells) if len(words) <= 2)
    axes = [word.lower() for words in names for word in words if word.lower() in ("x", "y", "z")]
    return axes in (["y", "x"], ["z", "x"])


def _has_pair(row: _Row) -> bool:
    numbers = [_NUMBER.fullmatch(cell) for cell in row.cells]
    return any(map(all, itertools.pairwise(numbers))) or len(_LABELLED.findall(row.text)) > 1


def _is_figure(cell: str) -> bool:
    """Whether this is a number, or could be a mistyped one."""
    return bool(_NUMBER.fullmatch(cell) or (_DIGIT.search(cell) and not _LETTER.search(cell)))


def _starts_with_numbers(row: _Row) -> bool:
    cells = [cell for cell in row.cells if cell][:2]
    return len(cells) == 2 and all(_NUMBER.fullmatch(cell) for cell in cells)


def _is_title(row: _Row) -> bool:
    """Whether this cannot be a chunk, not even a mistyped one."""
    if re.match(r"[+-]?\d", row.text) or len(_LABELLED.findall(row.text)) > 1:
        return False
    return not any(map(_is_figure, row.cells)) if row.separator else not _has_pair(row)


def _by_header(row: _Row, header: _Header) -> tuple[str, str]:
    if len(row.cells) <= max(header.x, header.y):
        raise row.unclear("lacks its x or its y. Fill it in, or remove the line.")
    extra = row.cells[header.width :]
    # Spare words are the tail of a label; spare numbers mean that the columns have slipped.
    if extra and (max(header.x, header.y) > 1 or _is_figure(row.cells[2])):
        raise row.unclear("has more cells than the header has names. Name every column.")
    return row.cells[header.x], row.cells[header.y]


def _by_labels(row: _Row, line: str) -> _Row | None:
    """The row, if it is nothing but numbers with the names of their axes."""
    found = [(axis.lower(), number) for axis, number in _LABELLED.findall(line)]
    if len(found) < 2 or re.search(r"[^\s,;|/{}\[\]\"']", _LABELLED.sub("", line)):
        return None
    if sorted(axis for axis, _ in found) not in (["x", "y"], ["x", "z"]):
        raise row.unclear("does not have just an x and a y, or an x and a z. Remove the height.")
    return row._replace(separator=",", cells=[n for _, n in sorted(found)], is_labelled=True)


def _by_position(row: _Row) -> tuple[str, str]:
    cells = [cell for cell in row.cells if cell]
    places = [place for place, cell in enumerate(cells) if _is_figure(cell)]
    if len(places) > 2:
        raise row.unclear(
            "has more than two numbers. Add a header line that names the x and y columns."
        )
    if len(places) < 2 or places[1] != places[0] + 1:
        if len(_LABELLED.findall(row.text)) > 1:
            raise row.unclear("has other text beside its named x and y. Remove that text.")
        raise row.unclear("is not an x and a y. Correct it, or start it with # to skip it.")
    return cells[places[0]], cells[places[1]]


def _coordinate(row: _Row, cell: str) -> int:
    if _GROUPED.fullmatch(cell):
        raise row.unclear(f"has {cell}, with thousands or with decimals. Write digits alone.")
    value = Decimal(cell.replace(",", ".")) if _NUMBER.fullmatch(cell) else None
    if value is None or value != int(value):
        raise row.unclear(f"has {cell[:40]!r} where a whole number belongs. Write digits alone.")
    if int(value.as_tuple().exponent) > 0:
        raise row.unclear(f"has {cell}, which may have been rounded. Write all its digits.")
    if not -(2**31) <= value < 2**31:
        raise row.unclear(f"has {cell}, which lies outside any world. Count chunks, not blocks.")
    return int(value)
