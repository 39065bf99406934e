"""WINMM's calls about the timer's resolution, which means nothing to a clock that stands still."""

import struct

from tgen.emulator.shims import U32, Pointer, shim
from tgen.emulator.view import MachineView

_SHORTEST, _LONGEST = 1, 1_000_000
_CANNOT = 97  # TIMERR_NOCANDO


@shim("timeBeginPeriod", convention="stdcall")
def _begin_period(machine: MachineView, milliseconds: U32) -> U32:
    return 0 if _SHORTEST <= milliseconds <= _LONGEST else _CANNOT


@shim("timeEndPeriod", convention="stdcall")
def _end_period(machine: MachineView, milliseconds: U32) -> U32:
    return _begin_period(machine, milliseconds)


@shim("timeGetDevCaps", convention="stdcall")
def _periods(machine: MachineView, to: Pointer, room: U32) -> U32:
    periods = struct.pack("<2I", _SHORTEST, _LONGEST)
    if not to or room < len(periods):
        return _CANNOT
    machine.write(to, periods)
    return 0


SHIMS = (_begin_period, _end_period, _periods)
