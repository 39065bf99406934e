"""Reading a list of chunks as people and spreadsheets save it. Nothing unclear is guessed.

    list    = title* (header | place)*          with blank rows and comments anywhere
    header  = cells that name x, and y or z     x,y    id;chunk_z;chunkX
    place   = the header's cells                3;-30;12
            | two numbers, and perhaps labels   12,-30    keep 12 -30
            | two named numbers                 x: 12, z: -30
    title   = a row that could be neither a place nor the names of columns

The `csv` module reads the cells of each row. Any row that fits no rule is an error.
"""

import csv
import io
import itertools
import os
import re
from collections.abc import Iterator
from decimal import Decimal
from json import detect_encoding
from pathlib import Path
from typing import NamedTuple, TextIO

from tgen import limits
from tgen.errors import InputError, LimitError
from tgen.terrain.areas import Listed
from tgen.terrain.rings import Coordinates

_LONGEST_LINE = 65_536
_MOST_TITLE_LINES = 100
_MOST_LINES_IN_A_ROW = 100
_SEPARATORS = "\t;|, "
"""In order of trust: beside any of the others, a comma or a space is probably part of a cell."""

_NUMBER = re.compile(r"[+-]?[0-9]{1,30}(?:[.,][0-9]{0,30})?(?:[eE][+-]?[0-9]{1,2})?")
_NAMED = re.compile(r"(?i)\b(?:chunk.?|zone.?|c)?([xyz])[\"':= ]++([+-]?[0-9]++(?:[.,][0-9]++)?)")
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+|[^\W_]+")
_DATE_OR_VERSION = re.compile(
    r"""(?ix) \b v\d+(\.\d+)+ | \b
    ( \d{4}[-/.]\d\d?[-/.]\d\d? | \d\d?[-/.]\d\d?[-/.]\d{4}
    | \d\d?\ (jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec)[a-z]*\ 20\d\d\b
    ) (\W{0,2}T?\d\d?(:\d\d)+)?"""
)
# A spreadsheet's failed formula, such as #N/A or #REF!, is a cell and not a comment.
_COMMENT = re.compile(r"^(//|```|#(?!N/A|[A-Z/0]+[!?]))|(?<=\d) +#")

_AXES = {"x", "y", "z"}
_FILLERS = {"c", "chunk", "zone", "coord", "coordinate", "pos", "position"}
_STEMS = _FILLERS | {"chunkpos", "tile", "grid"}
_OTHER_UNITS = {"block", "blocks", "pixel", "region"}
_OTHER_AXES = {"north", "south", "east", "west", "northing", "easting", "row", "col", "column"}
_OTHER_AXES |= {"lat", "lon", "latitude", "longitude"}
_SUMS = {"total", "totals", "subtotal", "grand total", "sum", "average", "mean"}
_FULL_WIDTH = {chr(0xFEE0 + ord(mark)): mark for mark in "0123456789,;"}
_LOOK_ALIKES = str.maketrans(
    {**_FULL_WIDTH, "−": "-", "–": "-", "\N{NO-BREAK SPACE}": " ", "\ufeff": None, "\x1a": None}
)
_INCHES = tuple(f'{digit}""' for digit in range(10))
_AS_COMMAS = str.maketrans("\t;|", ",,,")


class _Row(NamedTuple):
    number: int
    text: str
    separator: str
    cells: list[str]

    def unclear(self, problem: str) -> InputError:
        shown = self.text if len(self.text) <= 60 else self.text[:60] + "…"
        return InputError(f"line {self.number}, {shown!r}, {problem}")


class _Header(NamedTuple):
    x: int
    y: int
    width: int
    separator: str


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
                return Listed(_Reader(text).chunks())
    except OSError as error:
        raise InputError(f"Cannot read the chunk list {path}: {error.strerror}.") from error
    except (InputError, csv.Error) as error:
        kind = LimitError if isinstance(error, LimitError) else InputError
        raise kind(f"{path}: {error}") from error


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

    def chunks(self) -> Iterator[Coordinates]:
        rows = self._rows()
        for row in itertools.chain(_after_titles(rows), rows):
            if header := _as_header(row):
                self._header = header
                continue
            if row.cells[0].lower().rstrip(":") in _SUMS:
                raise row.unclear("looks like a sum and not a chunk. Remove it.")
            x, y = _by_names(row) or (
                _by_header(row, self._header) if self._header else _by_position(row)
            )
            yield _coordinate(row, x), _coordinate(row, y)

    def _rows(self) -> Iterator[_Row]:
        """All but blank rows, rules and comments."""
        for number, line in _records(self._text):
            text, header = line.strip(), self._header
            if not _COMMENT.match(text):
                line = _COMMENT.split(line)[0]
                if text.startswith(("(", "[")):  # as a program prints a pair
                    line = line.strip().lstrip("([").rstrip("]),")
                row = _Row(number, text, *_split(line, header))
                if any(cell.strip("-=: ") for cell in row.cells):
                    yield row
                continue
            row = _Row(number, text, *_split(text.lstrip("#/ "), header))
            # NumPy writes its header as a comment; a sentence about x and y is not one.
            if all(_words(cell) <= _AXES for cell in row.cells) and _as_header(row):
                yield row
            elif header and min(header.x, header.y) and text[1:2].isdigit():
                raise row.unclear("could be a comment or a numbered row. Remove it, or its #.")


def _records(text: TextIO) -> Iterator[tuple[int, str]]:
    """Numbered lines, joined where a quoted cell runs over several."""
    start, record = 1, list[str]()

    def unended() -> InputError:
        return InputError(f"line {start} opens a quotation that does not end. Close it.")

    def lines() -> Iterator[str]:
        length = 0
        source = itertools.chain(iter(lambda: text.readline(_LONGEST_LINE), ""), [""])
        for number, (line, following) in enumerate(itertools.pairwise(source), 1):
            if len(line) == _LONGEST_LINE or "\0" in line:
                raise InputError(f"line {number} is not a line of text. Save the list as CSV.")
            _check_length(length := length + len(line))  # a pipe has no size to check beforehand
            if len(record) == _MOST_LINES_IN_A_ROW:
                raise unended()
            record.append(line := line.translate(_LOOK_ALIKES))
            is_comment = line.startswith(("# ", "//"))
            # Typed by hand, "disk 5"" ends there. A program would have doubled both marks.
            ends_in_inches = line.count('"') == 3 and line.rstrip().endswith(_INCHES)
            is_whole = is_comment or (ends_in_inches and _starts_with_pair(following))
            yield "\n" if is_whole and len(record) == 1 else line.translate(_AS_COMMAS)

    for _ in csv.reader(lines(), skipinitialspace=True):
        # A stray quotation mark must not swallow the chunks below it.
        if any(map(_starts_with_pair, record[1:])):
            raise unended()
        yield start, "".join(record)
        start += len(record)
        record.clear()


def _starts_with_pair(line: str) -> bool:
    """Before any quotation mark that could end a cell."""
    return _has_pair(line.replace('""', "").partition('"')[0])


def _split(line: str, header: _Header | None) -> tuple[str, list[str]]:
    """The separator is chosen for each row, since pasted lists mix them."""
    line, tried = line.replace("\n", " "), []
    for separator in (header.separator.strip(" ") if header else "") + _SEPARATORS:
        if separator not in line and separator != " ":
            continue
        spaced = " ".join(line.split()) if separator == " " else line
        (cells,) = csv.reader([spaced], delimiter=separator, skipinitialspace=True)
        if len(cells) < 2 and separator != " ":
            continue
        cells = [cell.strip().strip("'") for cell in cells]
        while cells and not cells[-1]:
            cells.pop()
        is_headers = header is not None and separator == header.separator
        if is_headers or sum(map(_is_number, cells)) >= 2:
            return separator, cells
        tried.append((separator, cells))
    return tried[0]


def _is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def _is_figure(cell: str) -> bool:
    """Whether this is a number, or could be a mistyped one."""
    return _is_number(cell) or (any(map(str.isdigit, cell)) and not any(map(str.isalpha, cell)))


def _words(cell: str) -> set[str]:
    """Those that say which column it is: `chunkX`, `xpos` and `cx` are all x."""
    words = {word.lower() for word in _WORD.findall(cell)} - _FILLERS
    return {next((a for a in _AXES & {*w} if w.replace(a, "", 1) in _STEMS), w) for w in words}


def _between_numbers(text: str) -> list[str]:
    """What stands between each number and the next, dates aside."""
    runs = itertools.groupby(f" {_DATE_OR_VERSION.sub(' ', text)} ", str.isdigit)
    return ["".join(run) for is_digit, run in runs if not is_digit][1:-1]


def _has_pair(text: str) -> bool:
    """Whether two numbers have no word between them, unless it names an axis."""
    return any(_words(gap) <= _AXES | _OTHER_AXES for gap in _between_numbers(text))


def _after_titles(rows: Iterator[_Row]) -> list[_Row]:
    """Read up to the header or the first plain place, and give back all that is not a title."""
    opening: list[_Row] = []
    either = "could be a title or a chunk. Write it as 12, -30, or start it with # to skip it."
    for row in itertools.islice(rows, _MOST_TITLE_LINES):
        if _as_header(row):
            if above := next((each for each in opening if _has_pair(each.text)), None):
                raise above.unclear(either)
            return [row]
        opening.append(row)
        if _is_plain(row):
            break
    titles = list(itertools.takewhile(_is_title, opening))
    data = opening[len(titles) :]
    if titles and not data:
        raise titles[0].unclear("is not an x and a y, and the list has no chunks. Write 12, -30.")
    for title in titles:
        if _names_columns(title, data[0]):
            raise title.unclear("does not name one x and one y column. Call them x and y.")
    # "Region 3 4" is a labelled place among others like it, but above plain ones it may be a title.
    if len(data) == 2 and data[0].separator == " " and _is_plain(data[1]):
        raise data[0].unclear(either)
    return data


def _is_plain(row: _Row) -> bool:
    cells = [cell for cell in row.cells if cell][:2]
    return (len(cells) == 2 and all(map(_is_number, cells))) or _by_names(row) is not None


def _is_title(row: _Row) -> bool:
    """Whether this cannot be a place, not even a mistyped one."""
    text = _DATE_OR_VERSION.sub("", row.text)
    has_figure = row.separator != " " and any(
        _is_figure(_DATE_OR_VERSION.sub("", c)) for c in row.cells
    )
    return not (has_figure or text.lstrip("+-")[:1].isdigit() or _between_numbers(text))


def _names_columns(title: _Row, first: _Row) -> bool:
    """As `north,east` does. If it were skipped as a title, every chunk might be turned."""
    names = [_words(cell) for cell in title.cells if cell]
    lines_up = len(names) == sum(map(bool, first.cells))
    if title.separator == " ":
        return lines_up and sum(bool(words & (_AXES | _OTHER_AXES)) for words in names) > 1
    if sum(bool(words & _OTHER_AXES) for words in names) > 1:
        return True
    is_short = all(len(words) <= 2 for words in names)
    is_above = title.number + 1 == first.number and title.separator == first.separator
    return is_short and ((lines_up and is_above) or any(w & (_AXES | _OTHER_AXES) for w in names))


def _as_header(row: _Row) -> _Header | None:
    if any(map(_is_number, row.cells)):
        return None
    names = [_words(cell) for cell in row.cells]
    if row.separator == " ":  # where "chunk x" is one name, and "x and y" is a sentence
        names = [_words(cell) for cell in row.cells if cell.lower().strip("()") not in _FILLERS]
        if any(words & {"and", "or", "then"} for words in names):
            return None
    # Bare names come first. Failing those, `tile_x` will do, though not `block_x` or `x12`.
    if {"x"} not in names:
        names = [words & _AXES if _is_loose_name(words) else set() for words in names]
    axes = {axis: [n for n, words in enumerate(names) if words == {axis}] for axis in _AXES}
    if len(axes["x"]) != 1:
        return None
    if axes["y"] and axes["z"]:
        raise row.unclear(
            "names both y and z, and either could be the second axis. Rename the other to height."
        )
    second = axes["y"] or axes["z"]  # as in Minecraft
    return _Header(axes["x"][0], second[0], len(names), row.separator) if len(second) == 1 else None


def _is_loose_name(words: set[str]) -> bool:
    return len(words) <= 2 and not words & _OTHER_UNITS and all(map(str.isalpha, words))


def _by_names(row: _Row) -> tuple[str, str] | None:
    """If the row is nothing but numbers with the names of their axes."""
    text = _COMMENT.split(row.text)[0]
    found = sorted((axis.lower(), number) for axis, number in _NAMED.findall(text))
    if len(found) < 2 or _NAMED.sub("", text).strip(" \t,;|/(){}[]\"'"):
        return None
    if [axis for axis, _ in found] not in (["x", "y"], ["x", "z"]):
        raise row.unclear("does not have just an x and a y, or an x and a z. Remove the height.")
    return found[0][1], found[1][1]


def _by_header(row: _Row, header: _Header) -> tuple[str, str]:
    if len(row.cells) <= max(header.x, header.y):
        raise row.unclear("lacks its x or its y. Fill it in, or remove the line.")
    # Spare words are the tail of a label; spare numbers mean that the columns have slipped.
    if row.cells[header.width :] and (max(header.x, header.y) > 1 or _is_figure(row.cells[2])):
        raise row.unclear("has more cells than the header has names. Name every column.")
    return row.cells[header.x], row.cells[header.y]


def _by_position(row: _Row) -> tuple[str, str]:
    cells = [cell for cell in row.cells if cell]
    places = [place for place, cell in enumerate(cells) if _is_figure(cell)]
    if len(places) > 2:
        raise row.unclear(
            "has more than two numbers. Add a header line that names the x and y columns."
        )
    if len(places) < 2 or places[1] != places[0] + 1:
        if len(_NAMED.findall(row.text)) > 1:
            raise row.unclear("has other text beside its named x and y. Remove that text.")
        raise row.unclear("is not an x and a y. Correct it, or start it with # to skip it.")
    return cells[places[0]], cells[places[1]]


def _coordinate(row: _Row, cell: str) -> int:
    if not _is_number(cell):
        raise row.unclear(f"has {cell[:40]!r} where a whole number belongs. Write digits alone.")
    whole, _, rest = cell.lstrip("+-").replace(",", ".").partition(".")
    if len(rest) == 3 and rest.isdigit() and len(whole) <= 3 and int(whole):
        raise row.unclear(f"has {cell}, with thousands or with decimals. Write digits alone.")
    if (value := Decimal(cell.replace(",", "."))) != int(value):
        raise row.unclear(f"has {cell!r} where a whole number belongs. Write digits alone.")
    if int(value.as_tuple().exponent) > 0:
        raise row.unclear(f"has {cell}, which may have been rounded. Write all its digits.")
    if not -(2**31) <= value < 2**31:
        raise row.unclear(f"has {cell}, which lies outside any world. Count chunks, not blocks.")
    return int(value)
