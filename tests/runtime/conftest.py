import struct

import pytest

from tests.support import GUESTS
from tgen.emulator import GuestFault, Machine

HEAP_SIZE = 16 << 20


class Crt:
    """Calls the runtime through crt.dll's imports: `crt("strlen", b"text")`."""

    def __init__(self, machine):
        self.machine = machine
        self.guest = machine.load(GUESTS / "crt" / "crt.dll")
        self.read, self.write = machine.read, machine.write
        self.word, self.text = machine.read_u32, machine.read_string

    def __call__(self, name, *arguments, **options):
        """Bytes go as a C string and str as a wide one. Windows' own functions are stdcall."""
        options.setdefault(
            "convention", "stdcall" if name[0].isupper() or name[:4] == "lstr" else "cdecl"
        )
        passed = [self.put(each) if isinstance(each, bytes | str) else each for each in arguments]
        return self.machine.call(self.guest.export(name), *passed, **options)

    def signed(self, name, *arguments):
        return self(name, *arguments, returns="i32")

    def fault(self, name, *arguments, **options):
        with pytest.raises(GuestFault) as caught:
            self(name, *arguments, **options)
        return caught.value

    def put(self, data):
        data = data.encode("utf-16-le") if isinstance(data, str) else data
        address = self.machine.alloc(len(data) + 2)
        self.write(address, data)
        return address

    def put_words(self, *words):
        return self.put(struct.pack(f"<{len(words)}I", *words))

    def unpack(self, code, address):
        return struct.unpack(f"<{code}", self.read(address, struct.calcsize(f"<{code}")))


@pytest.fixture(scope="package")
def _loaded():
    with Machine(heap_size=HEAP_SIZE) as machine:
        yield Crt(machine), machine.snapshot()


@pytest.fixture
def crt(_loaded, engine):
    crt, snapshot = _loaded
    crt.machine.restore(snapshot, engine=engine)
    crt.snapshot = snapshot
    return crt
