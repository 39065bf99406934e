"""python -m benchmarks.faults [--scale 0.1] [SCENARIO ...]. Linux only. Exits 1 on any fault."""

import argparse
import random
import signal
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.faults import disks, interruptions, traffic
from benchmarks.faults.trial import Trial, adopt_orphans
from benchmarks.report import Row, report

SCENARIOS: dict[str, Callable[[Trial], Iterator[Row]]] = {
    "killed-workers": traffic.killed_workers,
    "hang-ups": traffic.hang_ups,
    "port-in-use": traffic.port_in_use,
    "killed-pregen": interruptions.killed_pregen,
    "damaged-chunks": interruptions.damaged_chunks,
    "damaged-jobs": interruptions.damaged_jobs,
    "full-disk": disks.full_disk,
    "read-only-store": disks.read_only_store,
}
NEED_MOUNTS = {"full-disk", "read-only-store"}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.faults")
    parser.add_argument("scenarios", nargs="*", help=f"of {', '.join(SCENARIOS)}; default: all")
    parser.add_argument("--scale", type=float, default=1.0, help="1 is 10,000 requests, 50 kills")
    parser.add_argument("--seed", type=int, default=1, help="decides requests and kills")
    options = parser.parse_args()
    names = options.scenarios or list(SCENARIOS)
    if unknown := set(names) - set(SCENARIOS):
        parser.error(f"there is no scenario {unknown.pop()}")
    if NEED_MOUNTS.intersection(names) and (refusal := disks.enter_own_mounts()):
        others = " ".join(name for name in names if name not in NEED_MOUNTS)
        parser.error(f"the disk scenarios cannot mount a tmpfs ({refusal}). Try: {others}")
    adopt_orphans()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Cleans up, as Ctrl-C does.

    rows: list[Row] = []
    for name in names:
        print(f"{name}...", file=sys.stderr)
        with tempfile.TemporaryDirectory() as folder:
            trial = Trial(Path(folder), options.scale, random.Random(options.seed))
            rows += trial.run(name, SCENARIOS[name])
        print(f"  {len(trial.faults)} faults: {trial.done}", file=sys.stderr)
    report(f"Faults at scale {options.scale:g}", rows)
    return int(any("missed" in row.verdict() for row in rows))


if __name__ == "__main__":
    sys.exit(main())
