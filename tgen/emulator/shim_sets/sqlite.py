"""SQLite's C interface, served from the profile's data files through Python's sqlite3."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from sqlite3 import (
    SQLITE_DONE,
    SQLITE_ERROR,
    SQLITE_MISUSE,
    SQLITE_OK,
    SQLITE_RANGE,
    SQLITE_ROW,
    SQLITE_TOOBIG,
)

from tgen.emulator import Machine
from tgen.emulator.faults import unsupplied
from tgen.emulator.shim_sets.database import (
    RESULT_BYTES,
    VALUE_BYTES,
    Cell,
    Change,
    Database,
    Row,
    number_parameters,
    over_limit,
    size_of,
    split_statements,
)
from tgen.emulator.shims import Pointer, shim
from tgen.limits import MIB

OPEN_DATABASES = 64
OPEN_STATEMENTS = 4096
PARAMETERS = 999


@dataclass(frozen=True)
class Statement:
    """A plain value, so that a snapshot can hold one halfway through its rows."""

    database: int
    sql: str
    parameters: Row
    rows: tuple[Row, ...] = ()
    at: int = -1
    """The current row; -1 before the first step and after the last."""
    copies: tuple[int, ...] = ()
    """The guest address of each blob that was handed out."""
    held_bytes: int = 0


@dataclass(frozen=True)
class Saved:
    databases: dict[int, tuple[Path | None, list[Change]]]
    statements: dict[int, Statement]
    last_handle: int


class Sqlite:
    """Handles count from 1. A name that is not a data file's gets an empty database in memory."""

    def __init__(self, files: Sequence[Path]) -> None:
        self._files = {file.name.lower(): file for file in files}
        self._databases: dict[int, Database] = {}
        self._statements: dict[int, Statement] = {}
        self._last_handle = 0

    def save(self) -> Saved:
        databases = {handle: (d.path, list(d.changes)) for handle, d in self._databases.items()}
        return Saved(databases, dict(self._statements), self._last_handle)

    def load(self, saved: Saved) -> None:
        for handle, database in list(self._databases.items()):
            if saved.databases.get(handle) != (database.path, database.changes):
                self._databases.pop(handle).close()
        for handle, (path, changes) in saved.databases.items():
            if handle not in self._databases:
                self._databases[handle] = Database(path, changes)
        self._statements, self._last_handle = dict(saved.statements), saved.last_handle

    def close(self) -> None:
        self.load(Saved({}, {}, 0))

    @shim("sqlite3_open")
    def open(self, machine: Machine, path: bytes, result: Pointer) -> int:
        if len(self._databases) >= OPEN_DATABASES:
            raise over_limit(f"holds more than {OPEN_DATABASES} databases open")
        name = re.split(r"[/\\]", _text(path))[-1].lower()
        self._databases[self._new_handle(machine, result)] = Database(self._files.get(name))
        return SQLITE_OK

    @shim("sqlite3_close")
    def close_database(self, machine: Machine, database: Pointer) -> int:
        if database not in self._databases:
            return SQLITE_MISUSE if database else SQLITE_OK
        self._databases.pop(database).close()
        return SQLITE_OK

    @shim("sqlite3_exec")
    def execute(
        self,
        machine: Machine,
        database: Pointer,
        sql: bytes,
        callback: Pointer,
        context: Pointer,
        message: Pointer,
    ) -> int:
        if message:
            machine.write_u32(message, 0)
        if database not in self._databases:
            return SQLITE_MISUSE
        for statement in split_statements(_text(sql)):
            code, rows = self._databases[database].run(statement, ())
            if code:
                return code
            if rows and callback:
                raise unsupplied("wants rows through the callback of sqlite3_exec")
        return SQLITE_OK

    @shim("sqlite3_prepare", "sqlite3_prepare_v2")
    def prepare(
        self,
        machine: Machine,
        database: Pointer,
        sql: Pointer,
        length: int,
        result: Pointer,
        tail: Pointer,
    ) -> int:
        machine.write_u32(result, 0)
        if database not in self._databases:
            return SQLITE_MISUSE
        if length > VALUE_BYTES:
            return SQLITE_TOOBIG
        if len(self._statements) >= OPEN_STATEMENTS:
            raise over_limit(f"holds more than {OPEN_STATEMENTS:,} statements open")
        script = machine.read_string(sql) if length < 0 else machine.read(sql, length)
        script = script.partition(b"\0")[0]
        # Latin-1 keeps one character a byte, so that the tail's offset is right.
        first = next(split_statements(script.decode("latin-1")), "").encode("latin-1")
        if tail:
            machine.write_u32(tail, sql + min(script.find(first) + len(first) + 1, len(script)))
        if not first:
            return SQLITE_OK
        text, count = number_parameters(_text(first))
        if count > PARAMETERS:
            return SQLITE_ERROR
        if code := self._databases[database].compile(text, count):
            return code
        self._keep(self._new_handle(machine, result), Statement(database, text, (None,) * count))
        return SQLITE_OK

    @shim("sqlite3_bind_text")
    def bind_text(
        self, machine: Machine, handle: Pointer, index: int, text: Pointer, size: int, free: Pointer
    ) -> int:
        if size > VALUE_BYTES:
            return SQLITE_TOOBIG
        if not text:
            return self._bind(handle, index, None)
        data = machine.read_string(text) if size < 0 else machine.read(text, size)
        return self._bind(handle, index, _text(data))

    @shim("sqlite3_bind_blob")
    def bind_blob(
        self, machine: Machine, handle: Pointer, index: int, data: Pointer, size: int, free: Pointer
    ) -> int:
        if not 0 <= size <= VALUE_BYTES:
            return SQLITE_TOOBIG
        return self._bind(handle, index, machine.read(data, size) if data else None)

    @shim("sqlite3_step")
    def step(self, machine: Machine, handle: Pointer) -> int:
        statement = self._statements.get(handle)
        if not statement or statement.database not in self._databases:
            return SQLITE_MISUSE
        if statement.at < 0:
            database = self._databases[statement.database]
            code, rows = database.run(statement.sql, statement.parameters)
            if code:
                return code
            self._keep(handle, statement := replace(statement, rows=rows))
        has_row = statement.at + 1 < len(statement.rows)
        at = statement.at + 1 if has_row else -1
        self._statements[handle] = replace(self._statements[handle], at=at)
        return SQLITE_ROW if has_row else SQLITE_DONE

    @shim("sqlite3_column_bytes")
    def column_bytes(self, machine: Machine, handle: Pointer, column: int) -> int:
        return len(self._cell(handle, column))

    @shim("sqlite3_column_blob")
    def column_blob(self, machine: Machine, handle: Pointer, column: int) -> Pointer:
        """A copy on the guest's heap, which lives until the statement is finalized."""
        if not (data := self._cell(handle, column)):
            return 0
        copy = machine.alloc(len(data) + 1)
        machine.write(copy, data)
        statement = self._statements[handle]
        self._statements[handle] = replace(statement, copies=(*statement.copies, copy))
        return copy

    @shim("sqlite3_finalize")
    def finalize(self, machine: Machine, handle: Pointer) -> int:
        if handle not in self._statements:
            return SQLITE_MISUSE if handle else SQLITE_OK
        for copy in self._statements.pop(handle).copies:
            machine.free(copy)
        return SQLITE_OK

    @shim("sqlite3_thread_cleanup")
    def thread_cleanup(self, machine: Machine) -> None:
        """SQLite's own does nothing either."""

    def _new_handle(self, machine: Machine, result: int) -> int:
        self._last_handle += 1
        machine.write_u32(result, self._last_handle)
        return self._last_handle

    def _bind(self, handle: int, index: int, value: Cell) -> int:
        statement = self._statements.get(handle)
        if not statement or statement.at >= 0:
            return SQLITE_MISUSE
        if not 1 <= index <= len(statement.parameters):
            return SQLITE_RANGE
        parameters = (*statement.parameters[: index - 1], value, *statement.parameters[index:])
        self._keep(handle, replace(statement, parameters=parameters))
        return SQLITE_OK

    def _keep(self, handle: int, statement: Statement) -> None:
        """Hold a statement whose size has changed."""
        size = len(statement.sql) + sum(map(size_of, (statement.parameters, *statement.rows)))
        self._statements[handle] = replace(statement, held_bytes=size)
        if sum(each.held_bytes for each in self._statements.values()) > RESULT_BYTES:
            raise over_limit(f"holds more than {RESULT_BYTES // MIB} MiB in open statements")

    def _cell(self, handle: int, column: int) -> bytes:
        statement = self._statements.get(handle)
        row = statement.rows[statement.at] if statement and statement.at >= 0 else ()
        cell = row[column] if 0 <= column < len(row) else None
        return cell if isinstance(cell, bytes) else b"" if cell is None else str(cell).encode()


def _text(data: bytes) -> str:
    return data.decode("utf-8", "replace")
