import gc
import random

import psutil
import pytest

from tests.emulator.rig import LIBRARY
from tgen import InputError
from tgen.emulator import BadAddressError, Machine, shim


class Counter:
    count = 0

    @shim()
    def host_count(self, machine: Machine) -> int:
        self.count += 1
        return self.count

    def save(self):
        return self.count

    def load(self, saved):
        self.count = saved


def test_a_restore_undoes_globals_rand_the_allocator_and_host_state(machine, rig):
    counter = Counter()
    machine.keep(counter)
    guest = rig(counter)

    def change_everything():
        names = ("next_count", "next_thread_count", "call_count")
        rand = machine.call(machine.runtime.export("rand"))
        return [*map(guest.call, names), rand, machine.alloc(64), machine.push(1)]

    first = change_everything()
    assert first[:4] == [1, 501, 101, 41]
    assert all(a != b for a, b in zip(first, change_everything(), strict=True))
    for _ in range(2):
        guest.restore()
        assert change_everything() == first


def test_a_restore_undoes_the_fpu_registers_and_thread_block(rig):
    # Gives, and then changes: the x87 control word, MXCSR, XMM7, EBX and fs:[0x34].
    guest = rig(
        code="8b442404 d938 0fae5804 660f7e7808 89580c 648b0d34000000 894810"
        "687f0f0000 d92c24 c70424807f0000 0fae1424 660f6ef8 89c3 64a334000000 59 c3"
    )

    def observe():
        buffer = guest.machine.heap.end - 20
        guest.run(buffer)
        return guest.machine.read(buffer, 20).hex(" ", 4)

    assert observe() == "7f020000 801f0000 00000000 00000000 00000000"
    assert observe() == "7f0f0000 807f0000 ecffff2f 00000000 ecffff2f"
    guest.restore()
    assert observe() == "7f020000 801f0000 00000000 00000000 00000000"


def test_memory_follows_a_model_through_any_order_of_writes_and_restores(engine):
    rng, size = random.Random(7), 1 << 20
    with Machine(heap_size=size) as machine:
        start, memset = machine.heap.start, machine.runtime.export("memset")
        model = bytearray(machine.read(start, size))
        saved = [(machine.snapshot(), bytes(model))]
        for _ in range(300):
            at, byte = rng.randrange(size - 20_000), rng.randrange(256)
            data = bytes([byte]) * rng.choice((1, 7, 4096, 19_000))
            action = rng.choices(("host", "guest", "snapshot", "restore"), (3, 3, 1, 3))[0]
            if action == "snapshot":
                saved.append((machine.snapshot(), bytes(model)))
            elif action == "restore":
                snapshot, content = rng.choice(saved[-3:])
                machine.restore(snapshot, engine=rng.choice((engine, "unicorn")))
                model[:] = content
            else:
                model[at : at + len(data)] = data
                if action == "host":
                    machine.write(start + at, data)
                else:
                    machine.call(memset, start + at, byte, len(data))
            assert machine.read(start, size) == model


def test_code_that_changes_itself_is_restored(machine, engine):
    data = bytearray(LIBRARY.read_bytes())
    data[data.index(b".text") + 39] |= 0x80  # make the section writable
    code = machine.load(bytes(data)).base + 0x1000
    # mov eax, 5; inc byte [the 5]; ret
    machine.write(code, b"\xb8\x05\0\0\0\xfe\x05" + (code + 1).to_bytes(4, "little") + b"\xc3")
    snapshot = machine.snapshot()
    for _ in range(2):
        machine.restore(snapshot, engine=engine)
        assert [machine.call(code) for _ in range(3)] == [5, 6, 7]


def test_a_restore_unloads_what_was_loaded_since(machine, engine):
    before = machine.snapshot()
    module = machine.load(LIBRARY)
    after = machine.snapshot()
    machine.restore(before, engine=engine)
    assert module not in machine.modules
    with pytest.raises(BadAddressError):
        machine.read(module.base, 2)
    machine.restore(after, engine=engine)
    assert machine.call(module.export("through_pointer")) == 1234


def test_another_machines_snapshot_is_refused(machine):
    with Machine() as other, pytest.raises(InputError, match="another machine"):
        other.restore(machine.snapshot())


def test_closed_machines_give_their_memory_back():
    def use_a_machine():
        with Machine() as machine:
            machine.call(machine.runtime.export("memset"), machine.alloc(8 << 20), 1, 8 << 20)
        return machine, psutil.Process().memory_info().rss

    kept = [use_a_machine() for _ in range(12)]
    assert kept[-1][1] - kept[1][1] < 24 << 20  # a leak would keep 80 MiB


def test_closing_gives_back_address_space_without_the_garbage_collector(request):
    gc.disable()
    request.addfinalizer(gc.enable)
    before = psutil.Process().memory_info().vms
    for _ in range(8):
        Machine().close()
    assert psutil.Process().memory_info().vms - before < 256 << 20


def test_a_restore_clears_the_flags_that_only_popf_sets(machine, engine):
    # Gives the old NT and ID, and sets both.
    code = machine.add_code(bytes.fromhex("9c 58 9c 810c2400402000 9d 2500402000 c3"), "test")
    snapshot = machine.snapshot()
    for _ in range(2):
        machine.restore(snapshot, engine=engine)
        assert machine.call(code) == 0
