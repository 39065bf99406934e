"""Runs on Windows' Python, for test_windows.py. An argument names the check."""

import ctypes
import socket
import sys
import threading
from pathlib import Path

from tgen.cli.failures import explain
from tgen.emulator import FaultKind, GuestFault, Machine
from tgen.files import atomic_write
from tgen.store.objects import Folder
from tgen.store.store import _open_objects

MIB = 1 << 20


def committed():
    """The bytes of this process that count against Windows' limit, DLLs apart."""
    facts, address, total = (ctypes.c_uint64 * 6)(), 0, 0
    while ctypes.windll.kernel32.VirtualQuery(ctypes.c_void_p(address), facts, 48):
        size, state, kind = facts[3], facts[4] & 0xFFFF_FFFF, facts[5] & 0xFFFF_FFFF
        total += size * (state == 0x1000 and kind != 0x100_0000)
        address = facts[0] + size
    return total


def memory():
    for engine in ("wasm", "unicorn", "wasm"):
        before = committed()
        with Machine(heap_size=1024 * MIB) as machine:
            machine.restore(snapshot := machine.snapshot(), engine=engine)
            memset, far = machine.runtime.export("memset"), machine.heap.end - 3 * MIB
            machine.call(memset, far, 7, 3 * MIB)
            assert machine.read(far - 2, 4) == b"\0\0\7\7" and machine.engine == engine
            print(engine, (committed() - before) // MIB)
            try:
                machine.call(memset, machine.heap.end, 7, 1)
                raise AssertionError("it wrote past the heap")
            except GuestFault as fault:
                assert fault.kind == FaultKind.BAD_WRITE
            machine.restore(snapshot, engine=engine)
            assert machine.read(far, 2) == b"\0\0"


def replacing():
    def through_a_twin(data):
        with atomic_write(Path("store/file")) as file:
            file.write(data)

    store = Folder("store")
    store.write("file", b"first")
    for replace in (lambda data: store.write("file", data), through_a_twin):
        with open("store/file", "rb") as reader:
            threading.Timer(0.2, reader.close).start()
            replace(data := repr(replace).encode())
        assert store.read("file") == data
    with open("store/file", "rb"):
        try:
            through_a_twin(b"never")
        except OSError as error:
            print(explain(error))
    assert [each.name for each in Path("store").iterdir()] == ["file"]


def errors():
    from tgen.store.bucket import _cause

    with socket.socket() as ours:  # bound, and so nobody else's, but not listening
        ours.bind(("127.0.0.1", 0))
        try:
            socket.create_connection(ours.getsockname())
        except OSError as error:
            print(_cause(OSError(f"tcp connect error (os error {error.winerror})")))
            assert _cause(OSError(f"(os error {error.winerror})")) == error.strerror
    assert _cause(OSError("(os error 5)")) == ctypes.WinError(5).strerror.rstrip(".")


def shares():
    assert _open_objects("file://nas/games/store").location == r"\\nas\games\store"


for name in sys.argv[1:]:
    globals()[name]()
