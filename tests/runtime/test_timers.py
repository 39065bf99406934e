import struct

from tgen.emulator import Machine
from tgen.emulator.images.pe import Import

TIMERR_NOCANDO = 97


def test_the_timers_resolution():
    with Machine(heap_size=1 << 20) as machine:

        def winmm(name, *arguments):
            address = machine.process.linker.bind(Import("winmm.dll", name, 0))
            return machine.call(address, *arguments, convention="stdcall")

        periods = machine.alloc(8)
        assert winmm("timeGetDevCaps", periods, 4) == TIMERR_NOCANDO
        assert winmm("timeGetDevCaps", periods, 8) == 0
        shortest, longest = struct.unpack("<2I", machine.read(periods, 8))
        for name in ("timeBeginPeriod", "timeEndPeriod"):
            answers = [winmm(name, period) for period in (0, shortest, longest + 1)]
            assert answers == [TIMERR_NOCANDO, 0, TIMERR_NOCANDO]
