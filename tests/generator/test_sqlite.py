"""The SQLite shims, called through the stand-in's own functions as the game would call them."""

import sqlite3
import struct
import tomllib

import pytest

from tests.generator.support import STANDIN, make_game
from tgen.emulator import FaultKind, GuestFault
from tgen.generator import Generator, load_profile

OK, ROW, DONE = 0, 100, 101


class Guest:
    def __init__(self, machine):
        self.machine = machine
        self.out = machine.alloc(8)
        self.slots = tomllib.loads((STANDIN / "later.toml").read_text())["replace"]

    def call(self, name, *arguments):
        table, index = self.slots[f"sqlite3_{name}"][4:-1].split(" + 4 * ")
        function = self.machine.read_u32(int(table, 16) + 4 * int(index))
        return self.machine.call(function, *map(self.word, arguments), returns="i32")

    def word(self, argument):
        if isinstance(argument, int):
            return argument
        data = argument if isinstance(argument, bytes) else argument.encode()
        address = self.machine.alloc(len(data) + 1)
        self.machine.write(address, data)
        return address

    def open(self, path):
        assert self.call("open", str(path), self.out) == OK
        return self.machine.read_u32(self.out)

    def execute(self, database, sql):
        return self.call("exec", database, sql, 0, 0, 0)

    def prepare(self, database, sql):
        code = self.call("prepare", database, sql, -1, self.out, 0)
        return None if code else self.machine.read_u32(self.out)

    def cell(self, statement, column=0):
        address = self.call("column_blob", statement, column)
        return self.machine.read(address, self.call("column_bytes", statement, column))

    def select(self, database, sql):
        """The first column of every row, or None if the statement is refused."""
        if not (statement := self.prepare(database, sql)):
            return None
        rows = []
        while self.call("step", statement) == ROW:
            rows.append(self.cell(statement))
        self.call("finalize", statement)
        return rows


@pytest.fixture(scope="module")
def booted(tmp_path_factory):
    game = make_game(tmp_path_factory.mktemp("sqlite") / "game", "later")
    with Generator(load_profile(STANDIN, game), 1) as generator:
        yield Guest(generator.machine), generator.machine.snapshot(), game


@pytest.fixture
def guest(booted):
    guest, snapshot, _ = booted
    guest.machine.restore(snapshot)
    return guest


def test_parameters_rows_and_result_codes(guest):
    database = guest.open("new.db")
    assert guest.prepare(database, "SELECT * FROM nothing") is None
    assert guest.execute(database, "CREATE TABLE t(a UNIQUE); INSERT INTO t VALUES (';?');") == OK
    assert guest.execute(database, "INSERT INTO t VALUES (';?')") == sqlite3.SQLITE_CONSTRAINT
    statement = guest.prepare(database, "SELECT a, ?2, :name, /* ? */ :name, ?, 12 FROM t")
    assert guest.call("bind_text", statement, 2, "größer als", 8, 0) == OK
    assert guest.call("bind_blob", statement, 3, b"\0\xff\0", 3, 0) == OK
    assert guest.call("bind_text", statement, 5, "", -1, 0) == sqlite3.SQLITE_RANGE
    assert guest.call("step", statement) == ROW
    cells = [guest.cell(statement, column) for column in range(7)]
    assert cells == [b";?", "größer".encode(), b"\0\xff\0", b"\0\xff\0", b"", b"12", b""]
    assert guest.call("step", statement) == DONE
    assert guest.call("finalize", statement) == OK
    assert guest.call("step", statement) == guest.execute(999, "") == sqlite3.SQLITE_MISUSE


def test_rows_for_a_callback_are_not_dropped_in_silence(guest):
    with pytest.raises(GuestFault, match="callback of sqlite3_exec"):
        guest.call("exec", guest.open(""), "SELECT 1", guest.out, 0, 0)


def test_prepare_takes_a_length_and_gives_the_tail(guest):
    sql = guest.word("SELECT 'é'; SELECT 2")
    assert guest.call("prepare", guest.open(""), sql, 16, guest.out, guest.out + 4) == OK
    statement, tail = struct.unpack("<II", guest.machine.read(guest.out, 8))
    assert guest.machine.read_string(tail) == b" SELECT 2"
    assert guest.call("step", statement) == ROW and guest.cell(statement) == "é".encode()


def test_a_blobs_copy_is_freed_at_finalize(guest):
    statement = guest.prepare(guest.open("data1.db"), "SELECT value FROM blobs")
    guest.call("step", statement)
    copy = guest.call("column_blob", statement, 0)
    guest.call("finalize", statement)
    with pytest.raises(GuestFault, match="free"):
        guest.machine.free(copy)


def test_a_snapshot_holds_databases_transactions_and_statements(guest, engine):
    database = guest.open("save.db")
    script = "CREATE TABLE t(a); INSERT INTO t VALUES (1); BEGIN; INSERT INTO t VALUES (2), (3)"
    assert guest.execute(database, script) == OK
    reading = guest.prepare(database, "SELECT a FROM t")
    guest.call("step", reading)
    snapshot, handles = guest.machine.snapshot(), set()
    for ending, left in [("ROLLBACK", 1), ("COMMIT", 3), ("ROLLBACK", 1)]:
        guest.machine.restore(snapshot, engine=engine)
        assert guest.call("step", reading) == ROW and guest.cell(reading) == b"2"
        assert guest.execute(database, ending) == OK
        assert len(guest.select(database, "SELECT a FROM t")) == left
        assert guest.execute(database, "DROP TABLE t") == guest.call("close", database) == OK
        handles.add(guest.open("another.db"))
    assert len(handles) == 1


@pytest.mark.parametrize("name", ["data1.db", "save.db"])
def test_sql_reaches_no_host_file(guest, booted, tmp_path, monkeypatch, name):
    game, secret = booted[2], tmp_path / "secret.db"
    secret.write_bytes((game / "data1.db").read_bytes())
    monkeypatch.chdir(tmp_path)
    before = {path: path.read_bytes() for path in (*game.iterdir(), secret)}
    database = guest.open(name)
    for sql in [
        f"ATTACH '{secret}' AS other",
        "ATTACH 'new.db' AS other",
        "VACUUM INTO 'copy.db'",
        f"SELECT load_extension('{secret}')",
        "CREATE VIRTUAL TABLE v USING dbstat",
        "CREATE TEMP TABLE t(a)",
        "CREATE TABLE temp.t(a)",
    ]:
        assert guest.execute(database, sql) != OK, sql
    for sql in ["PRAGMA database_list", "SELECT file FROM pragma_database_list"]:
        assert not guest.select(database, sql)
    for path in (secret, f"file:{secret}?mode=ro", "secret.db"):
        assert guest.select(guest.open(path), "SELECT key FROM blobs") is None
    assert {p: p.read_bytes() for p in (*game.iterdir(), *tmp_path.iterdir())} == before


def test_the_users_files_cannot_change(guest):
    database = guest.open("../elsewhere/Data1.db")
    for sql in ["DELETE FROM blobs", "DROP TABLE blobs", "CREATE TABLE t(a)"]:
        assert guest.execute(database, f"PRAGMA query_only = 0; {sql}") == sqlite3.SQLITE_READONLY
    assert guest.execute(database, "BEGIN; SELECT 1; COMMIT") == OK
    assert guest.select(database, "SELECT count(*) FROM blobs") == [b"6"]


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT random()",
        "SELECT datetime('now')",
        "SELECT CURRENT_TIMESTAMP",
        "CREATE TABLE t(a DEFAULT (random()))",
        "CREATE TABLE t(a DEFAULT CURRENT_TIME)",
    ],
)
def test_sql_sees_no_clock_and_no_chance(guest, sql):
    assert guest.execute(guest.open("save.db"), sql) != OK


@pytest.mark.parametrize(
    ("sql", "cause"),
    [
        (f"SELECT count(*) FROM {', '.join(['blobs'] * 16)}", "steps"),
        (f"SELECT '{'x' * 100_000}' FROM {', '.join(['blobs'] * 8)}", "MiB of rows"),
    ],
    ids=["steps", "rows"],
)
def test_sql_is_bounded(guest, sql, cause):
    with pytest.raises(GuestFault, match=cause) as caught:
        guest.execute(guest.open("data1.db"), sql)
    assert caught.value.kind == FaultKind.HOST_LIMIT


def test_handles_are_bounded(guest):
    with pytest.raises(GuestFault, match="databases open"):
        for _ in range(100):
            guest.open("save.db")
