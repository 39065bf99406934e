"""A SQLite database that untrusted SQL may use: it reaches no host file, and costs little."""

import os
import re
import sqlite3
from collections.abc import Iterator, Sequence
from pathlib import Path
from urllib.parse import quote

from tgen.emulator import FaultKind, GuestFault
from tgen.limits import MIB

VALUE_BYTES = 16 * MIB
RESULT_BYTES = 64 * MIB
"""For one statement's rows, and for all that a database is told to store."""
INSTRUCTIONS = 10_000_000
"""Of SQLite's virtual machine, for one statement. A count, since a clock would vary."""
SQLITE_HEAP_BYTES = 512 * MIB

Cell = bytes | str | int | float | None
Row = tuple[Cell, ...]
Change = tuple[str, Row]

_READS = {sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ}
_TRANSACTIONS = {sqlite3.SQLITE_TRANSACTION, sqlite3.SQLITE_SAVEPOINT}
_CHANGES = {
    *(sqlite3.SQLITE_CREATE_TABLE, sqlite3.SQLITE_DROP_TABLE),
    *(sqlite3.SQLITE_CREATE_INDEX, sqlite3.SQLITE_DROP_INDEX, sqlite3.SQLITE_REINDEX),
    *(sqlite3.SQLITE_INSERT, sqlite3.SQLITE_UPDATE, sqlite3.SQLITE_DELETE),
    *_TRANSACTIONS,
}
# None of these sees the clock, the host or a random number.
_FUNCTIONS = {
    *("abs", "avg", "coalesce", "count", "glob", "hex", "ifnull", "length", "like"),
    *("lower", "max", "min", "nullif", "substr", "sum", "typeof", "upper"),
}
_QUOTED = r"""'[^']*'?|"[^"]*"?|`[^`]*`?|\[[^\]]*\]?|--[^\n]*|/\*.*?(?:\*/|\Z)"""
_PARAMETER = re.compile(rf"{_QUOTED}|(\?\d{{0,9}}|(?<!\w)[:@$]\w+)", re.DOTALL)
_STATEMENT = re.compile(rf"(?:{_QUOTED}|[^;])++", re.DOTALL)
# A column's default is not shown to the authorizer.
_UNREPEATABLE = re.compile(rf"{_QUOTED}|(\bdefault\s*(?:\(|/\*|--|current_))", re.I | re.DOTALL)


def over_limit(what: str) -> GuestFault:
    return GuestFault(FaultKind.HOST_LIMIT, f"Host limit: the guest's SQL {what}.")


def split_statements(script: str) -> Iterator[str]:
    return (match[0] for match in _STATEMENT.finditer(script) if match[0].strip())


def number_parameters(sql: str) -> tuple[str, int]:
    """Spell every parameter `?N`, as SQLite numbers them, and give the largest N."""
    named: dict[str, int] = {}
    largest = 0

    def numbered(match: re.Match[str]) -> str:
        nonlocal largest
        if not (parameter := match[1]):
            return match[0]
        if parameter[0] == "?":
            number = int(parameter[1:] or largest + 1)
        else:
            number = named.setdefault(parameter, largest + 1)
        largest = max(largest, number)
        return f"?{number}"

    return _PARAMETER.sub(numbered, sql), largest


def size_of(row: Sequence[Cell]) -> int:
    return 64 + sum(64 + (len(cell) if isinstance(cell, bytes | str) else 0) for cell in row)


class Database:
    """A user's file, read-only, or with no `path` an empty database in memory.

    Its whole state is `changes`: running those again on a new one gives the same database, with
    the same transaction open. That is how it enters a snapshot.
    """

    def __init__(self, path: Path | None, changes: Sequence[Change] = ()) -> None:
        self.path = path
        self.changes: list[Change] = []
        self._stored_bytes = 0
        self._is_change = False
        # An immutable file gets no lock, journal or WAL file beside it.
        # Its slashes are escaped too, or SQLite would take a network share's server for a host.
        name = quote(os.fsencode(path), safe="") if path else ""
        address = f"file:{name}?mode=ro&immutable=1" if path else "file::memory:"
        self._connection = connection = sqlite3.connect(
            address, uri=True, isolation_level=None, cached_statements=0, check_same_thread=False
        )
        connection.text_factory = bytes
        connection.execute("PRAGMA temp_store = MEMORY")
        connection.execute(f"PRAGMA hard_heap_limit = {SQLITE_HEAP_BYTES}")
        connection.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)  # VACUUM attaches too
        connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, VALUE_BYTES)
        connection.setlimit(sqlite3.SQLITE_LIMIT_LIKE_PATTERN_LENGTH, 256)
        connection.set_progress_handler(lambda: True, INSTRUCTIONS)
        connection.set_authorizer(self._authorize)
        for sql, parameters in changes:
            self.run(sql, parameters)

    def compile(self, sql: str, parameter_count: int) -> int:
        """The result code of preparing a statement, which does not run."""
        return self._execute(f"EXPLAIN {sql}", (None,) * parameter_count)[0]

    def run(self, sql: str, parameters: Row) -> tuple[int, tuple[Row, ...]]:
        """A statement's result code, and all its rows."""
        self._is_change = False
        result = self._execute(sql, parameters)
        if self._is_change and not self.path:
            # Even one that failed: it may have ended a transaction.
            self.changes.append((sql, parameters))
            self._stored_bytes += len(sql) + size_of(parameters)
            if self._stored_bytes > RESULT_BYTES:
                raise over_limit(f"stored more than {RESULT_BYTES // MIB} MiB")
        return result

    def close(self) -> None:
        self._connection.close()

    def _execute(self, sql: str, parameters: Row) -> tuple[int, tuple[Row, ...]]:
        if any(match[1] for match in _UNREPEATABLE.finditer(sql)):
            return sqlite3.SQLITE_AUTH, ()
        rows, size = [], 0
        try:
            for row in self._connection.execute(sql, parameters):
                rows.append(row)
                size += size_of(row)
                if size > RESULT_BYTES:
                    raise over_limit(f"gave more than {RESULT_BYTES // MIB} MiB of rows")
        except MemoryError:
            raise over_limit(f"needed more than {SQLITE_HEAP_BYTES // MIB} MiB") from None
        except (sqlite3.Error, UnicodeError) as error:
            code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_ERROR) & 0xFF
            if code == sqlite3.SQLITE_INTERRUPT:
                raise over_limit(f"ran past {INSTRUCTIONS:,} steps") from None
            if code in (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT) and self.path:
                raise GuestFault(
                    FaultKind.BAD_HOST_CALL,
                    f"{self.path.name} is damaged, or is not a SQLite database. Copy it again.",
                ) from None
            return code, ()
        return sqlite3.SQLITE_OK, tuple(rows)

    def _authorize(
        self, action: int, first: str | None, second: str | None, schema: str | None, _: object
    ) -> int:
        """Allow plain tables in the main database; refuse whatever is not listed."""
        if action == sqlite3.SQLITE_PRAGMA:
            return sqlite3.SQLITE_IGNORE
        if action in _CHANGES and schema in (None, "main"):
            self._is_change = True
            # On a file that cannot change, a transaction would be state with no purpose.
            is_ignored = self.path and action in _TRANSACTIONS
            return sqlite3.SQLITE_IGNORE if is_ignored else sqlite3.SQLITE_OK
        allowed = action in _READS or (action == sqlite3.SQLITE_FUNCTION and second in _FUNCTIONS)
        return sqlite3.SQLITE_OK if allowed else sqlite3.SQLITE_DENY
