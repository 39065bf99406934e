"""Fuzz the parsers: `python -m tests.fuzz [TARGET ...] [--seconds 20] [--first 0]`.

A case depends on its target and its number alone, so `--first N --seconds 0` repeats one.
"""

import argparse
import itertools
import logging
import multiprocessing
import os
import sys
import tempfile
import time
import traceback
from collections import Counter

from tests.fuzz.targets import TARGETS, outcome_of

_HANG_SECONDS = 60


def fuzz(name, first, seconds, current):
    """Prints each distinct failure, and exits with 1 if there was any."""
    logging.disable()
    outcomes, places, started = Counter(), set(), time.process_time()
    with TARGETS[name]() as attempt:
        for current.value in itertools.count(first):
            try:
                outcomes[outcome_of(attempt, current.value)] += 1
            except Exception as error:
                outcomes["FAILED"] += 1
                place = traceback.extract_tb(error.__traceback__)[-1][:2]
                if place not in places:
                    places.add(place)
                    print(
                        f"{name}, case {current.value}:",
                        *traceback.format_exception(error, limit=-3),
                        flush=True,
                    )
            if time.process_time() - started >= seconds:
                break
    print(f"{name}: {outcomes.total():,} cases, {dict(outcomes.most_common())}")
    sys.exit(bool(places))


def passes(name, first, seconds):
    """In a process of its own, so that a crash or a hang names its case too."""
    current, last = multiprocessing.Value("q", first, lock=False), None
    process = multiprocessing.Process(target=fuzz, args=(name, first, seconds, current))
    process.start()
    while process.exitcode is None and current.value != last:
        last = current.value
        process.join(_HANG_SECONDS)
    if process.exitcode not in (0, 1):
        how = "hangs" if process.exitcode is None else f"ends with status {process.exitcode}"
        print(f"{name}, case {current.value}: the process {how}")
        process.kill()
    return process.exitcode == 0


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", help=f"of {', '.join(TARGETS)}; all by default")
    parser.add_argument("--seconds", type=float, default=20, help="of CPU time, for each target")
    parser.add_argument("--first", type=int, default=0, help="the number of the first case")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as cache:
        os.environ["XDG_CACHE_HOME"] = cache  # for the code that the wasm engine compiles
        results = [
            passes(name, options.first, options.seconds) for name in options.targets or TARGETS
        ]
    sys.exit(not all(results))
