"""Printing a benchmark's figures beside their targets."""

import os
import platform
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Row:
    measure: str
    value: float
    unit: str = "×"
    at_least: float | None = None
    at_most: float | None = None
    detail: str = ""

    def verdict(self) -> str:
        if self.at_least is not None:
            met, target = self.value >= self.at_least, f"≥ {self.at_least:g}"
        elif self.at_most is not None:
            met, target = self.value <= self.at_most, f"≤ {self.at_most:g}"
        else:
            return ""
        return f"{target}{self.unit}" + ("" if met else ", **missed**")


def hardware() -> str:
    cpu = platform.processor()
    info = Path("/proc/cpuinfo")
    if info.exists():
        names = [line for line in info.read_text().splitlines() if line.startswith("model name")]
        cpu = names[0].partition(":")[2].strip() if names else cpu
    return f"{cpu}, {os.cpu_count()} cores, {platform.system()}, Python {platform.python_version()}"


def report(title: str, rows: Iterable[Row]) -> None:
    print(f"\n{title} ({hardware()})\n\n| Measure | Result | Target | From |\n|---|---|---|---|")
    for row in rows:
        value = f"{row.value:,.0f}" if abs(row.value) >= 1000 else f"{row.value:.3g}"
        print(f"| {row.measure} | {value}{row.unit} | {row.verdict()} | {row.detail} |", flush=True)
