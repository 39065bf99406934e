"""Progress on standard error: a bar on a terminal, plain lines anywhere else."""

import sys
import time
from collections import deque
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, TextColumn
from rich.progress import Progress as Bar

from tgen.cli.text import duration

_LINE_SECONDS = 5.0
_RATE_SECONDS = 30.0
_SETTLING_SECONDS, _SETTLING_COUNT = 4.0, 8
"""No time left is given until so much has followed the first result."""


class Progress:
    """Shows how many of `total` are done, the recent rate, and the time left."""

    def __init__(self, total: int, *, unit: str = "chunks") -> None:
        self._total, self._unit = total, unit
        self._started = time.monotonic()
        self._samples = deque[tuple[float, int]]()
        """From the first result on. That one also paid for the boot and for its neighbours."""
        self._is_settled = False
        self._next_line = time.monotonic() + 1
        self._text = self._shown = ""
        self._bar = Bar(
            BarColumn(None),
            TextColumn("{task.description}"),
            console=Console(stderr=True),
            expand=True,
            redirect_stdout=False,
            refresh_per_second=4,
        )
        self._task = self._bar.add_task("", total=total)

    def __enter__(self) -> Self:
        if sys.stderr.isatty():
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar.live.is_started:
            self._bar.stop()
        elif self._text != self._shown:
            self._print()

    def update(self, done: int, *, worked: int | None = None, note: str = "") -> None:
        """`worked` leaves out the chunks that cost nothing, which would flatter the rate."""
        now, worked = time.monotonic(), done if worked is None else worked
        self._text = f"{done:,}/{self._total:,} {self._unit} ({100 * done // self._total}%)"
        if rate := self._rate(now, worked):
            self._text += f", {rate:,.1f} a second"
            if done < self._total:
                self._text += f", {duration((self._total - done) / rate)} left"
        elif done == self._total and worked:
            self._text += f", {worked / max(now - self._started, 1e-3):,.1f} a second"
        if note:
            self._text += f", {note}"
        self._bar.update(self._task, completed=done, description=self._text)
        if not self._bar.live.is_started and now >= self._next_line:
            self._next_line = now + _LINE_SECONDS
            self._print()

    def print(self, line: str) -> None:
        """To standard output, and above the bar where both show on one terminal."""
        if self._bar.live.is_started and sys.stdout.isatty():
            self._bar.console.out(line, highlight=False)
        else:
            print(line, flush=True)

    def _rate(self, now: float, worked: int) -> float | None:
        samples = self._samples
        if not worked:
            return None
        samples.append((now, worked))
        while len(samples) > _SETTLING_COUNT and samples[1][0] < now - _RATE_SECONDS:
            samples.popleft()
        seconds, count = now - samples[0][0], worked - samples[0][1]
        self._is_settled |= seconds >= _SETTLING_SECONDS and count >= _SETTLING_COUNT
        return count / max(seconds, 1e-3) if self._is_settled else None

    def _print(self) -> None:
        self._shown = self._text
        print(self._text, file=sys.stderr, flush=True)
