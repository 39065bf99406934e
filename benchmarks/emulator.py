"""What the host adds to a chunk under Unicorn: `python -m benchmarks.emulator`."""

import statistics
import time

import numpy as np

from benchmarks.guest_clock import time_chunks
from benchmarks.report import Row, report
from tgen.emulator import Machine
from tgen.generator import Generator, load_profile
from tgen.limits import MIB

PLACES = [(32802 + i % 3, 32802 + i // 3) for i in range(9)]
SNAPSHOT_BYTES, TOUCHED_BYTES, ROUNDS = 64 * MIB, 8 * MIB, 25


def host_share() -> list[Row]:
    with Generator(load_profile("demo"), 26879, engine="unicorn") as generator:
        time_chunks(generator, PLACES[:1])
        times = time_chunks(generator, PLACES)
    host = times.whole - times.guest + times.encode
    return [
        Row("The guest's time for a demo chunk", times.guest, " s", at_most=1),
        Row(
            "The host's share (restore, read, encode) against the guest's time",
            100 * host / times.guest,
            "%",
            at_most=10,
            detail=f"{host * 1000:.1f} ms, of which encoding {times.encode * 1000:.1f}",
        ),
    ]


def restore_against_copy() -> Row:
    source = np.random.default_rng(0).integers(0, 256, SNAPSHOT_BYTES, np.uint8)
    target = source.copy()
    restores, copies = [], []
    with Machine(heap_size=SNAPSHOT_BYTES) as machine:
        machine.write(machine.heap.start, source.data)
        snapshot = machine.snapshot()
        memset = machine.runtime.export("memset")
        for _ in range(ROUNDS):
            for offset in range(0, SNAPSHOT_BYTES, 4 * MIB):
                machine.call(memset, machine.heap.start + offset, 1, TOUCHED_BYTES // 16)
            started = time.perf_counter()
            machine.restore(snapshot)
            restored = time.perf_counter()
            target[:] = source
            restores.append(restored - started)
            copies.append(time.perf_counter() - restored)
        if machine.read(machine.heap.start, SNAPSHOT_BYTES) != source.tobytes():
            raise SystemExit("The restore left the heap changed.")
    restore, copy = statistics.median(restores), statistics.median(copies)
    return Row(
        "Restoring 64 MiB after 8 MiB were touched, against copying it",
        copy / restore,
        at_least=5,
        detail=f"{restore * 1000:.2f} ms against {copy * 1000:.2f}",
    )


if __name__ == "__main__":
    report("The emulator", [*host_share(), restore_against_copy()])
