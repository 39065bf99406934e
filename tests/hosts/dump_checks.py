"""Run on another host: print what a 64-bit dump's `pow`, `strlen` and `memset` give on wasm."""

import sys

from tgen.emulator import DumpMachine

with DumpMachine(sys.argv[1]) as machine:
    power, length, fill = map(int, sys.argv[2:])
    machine.restore(machine.snapshot(), engine="wasm")
    print(*(machine.call(power, n / 7, 2.3, returns="f64").hex() for n in range(1, 60)))
    machine.call(fill, text := machine.alloc(256), ord("a"), 45)
    print(machine.call(length, text), machine.engine)
