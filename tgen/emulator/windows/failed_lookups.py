"""What LoadLibrary and GetProcAddress did not find, which often explains a later fault."""

import json
import re

from tgen.emulator.faults import FaultKind, GuestFault, printable

_MOST_NAMED = 3
_LONGEST_NAME = 120
_HAVE_OWN_CAUSE = {
    *(FaultKind.UNIMPLEMENTED_IMPORT, FaultKind.HOST_LIMIT, FaultKind.TIMEOUT),
    *(FaultKind.HEAP_EXHAUSTED, FaultKind.STACK_IMBALANCE, FaultKind.BAD_RESULT),
}


class FailedLookups:
    def __init__(self) -> None:
        self._notes: tuple[str, ...] = ()
        """The latest first."""
        self._is_recent = False

    def save(self) -> tuple[str, ...]:
        return self._notes

    def load(self, saved: tuple[str, ...], /) -> None:
        self._notes = saved

    def begin_call(self) -> None:
        self._is_recent = False

    def library(self, name: str) -> None:
        self._add(f"LoadLibrary did not find {name[-_LONGEST_NAME:]}: list it under [[library]].")

    def function(self, name: str, *, can_be_stubbed: bool = True) -> None:
        name = printable(name[:_LONGEST_NAME])
        key = name if re.fullmatch(r"\w+", name) else json.dumps(name)
        remedy = f"add `{key} = {{}}` under [stubs]" if can_be_stubbed else "patch its caller"
        self._add(f"GetProcAddress did not find {name}: {remedy}.")

    def _add(self, note: str) -> None:
        self._notes = tuple(dict.fromkeys((printable(note), *self._notes)))[:_MOST_NAMED]
        self._is_recent = True

    def explain(self, fault: GuestFault) -> GuestFault:
        """Start-up code looks for much that it can do without, so old failures seldom count."""
        may_follow = self._is_recent and fault.kind not in _HAVE_OWN_CAUSE
        if self._notes and (may_follow or fault.kind == FaultKind.NULL_CALL):
            fault.cause += f" These failed before it, the latest first. {' '.join(self._notes)}"
            fault.report = fault.cause
        return fault
