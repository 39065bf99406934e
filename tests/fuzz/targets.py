"""The fuzzer's targets by name.

Each is a context manager that gives a function from a random generator to a word for the outcome.
Anything that the function raises is a finding, but for tgen's own errors.
"""

import random
import warnings
from contextlib import nullcontext
from functools import partial

from tests.fuzz import chunk_files, guest_files, languages, machine_code
from tgen.errors import TgenError

TARGETS = {
    "expressions": partial(nullcontext, languages.expression),
    "conditions": languages.conditions,
    "tgc": chunk_files.damaged_files,
    "files": guest_files.calls,
    "wasm": partial(machine_code.programs, "wasm"),
    "unicorn": partial(machine_code.programs, "unicorn"),
}


def outcome_of(attempt, case):
    try:
        with warnings.catch_warnings(action="error"):
            return attempt(random.Random(case))
    except TgenError as error:
        str(error).encode()  # whoever made the input must be able to read the message
        return "refused"
