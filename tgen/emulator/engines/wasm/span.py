"""A stretch of the guest's code."""

from typing import NamedTuple

from tgen.emulator.engines.decoding import LONGEST, decode


class Span(NamedTuple):
    """Executable memory without a gap."""

    start: int
    data: memoryview
    volatile: bool
    """The guest may write to it."""

    @property
    def end(self) -> int:
        return self.start + len(self.data)

    def read(self, start: int, end: int) -> bytes:
        return bytes(self.data[start - self.start : end - self.start])

    def cuts_short(self, at: int, bits: int) -> bool:
        """Whether the instruction at `at` needs bytes from beyond the span."""
        code = self.read(at, at + LONGEST)
        if len(code) == LONGEST or decode(code, at, 1, bits):
            return False
        return any(decode(code + filler * LONGEST, at, 1, bits) for filler in (b"\0", b"\xc0"))
