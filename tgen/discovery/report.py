"""What `tgen discover` says of a program, and of one function, as plain values."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from tgen.discovery.conventions import main_of, signature
from tgen.discovery.files import load
from tgen.discovery.locations import Locations
from tgen.discovery.program import Program
from tgen.discovery.ranking import Ranking
from tgen.emulator.finding.references import Use
from tgen.emulator.memory.regions import Protection, protection_at
from tgen.errors import InputError

Facts = dict[str, Any]

_FEW_CALLERS = 8


class Survey:
    """Its addresses are as a disassembler shows them."""

    def __init__(self, path: Path, module: str | None = None) -> None:
        self._program = program = Program(load(path, module))
        if not program.spans:
            raise InputError(f"{path.name} has no functions. If it is packed, give a dump of it.")
        self._ranking, self._locations = Ranking(program), Locations(program)

    def overview(self) -> Facts:
        program, main = self._program, main_of(self._program)
        return {
            "name": program.module.name,
            "architecture": program.scanner.architecture.name,
            "functions": len(program.spans),
            "main": main and program.shown(main),
        }

    def candidates(self, count: int) -> Iterator[Facts]:
        for each in self._ranking.best(count):
            yield self._about(each.function) | {
                "score": round(each.score, 2),
                "reasons": each.reasons,
            }

    def function(self, location: str) -> Facts:
        """`location` may lie anywhere in it."""
        program = self._program
        main = main_of(program) if location == "main" else None
        address = main or self._locations.find(location)
        function = int(program.functions.holding(np.array([address]))[0])
        if not function or not program.scanner.is_code(address):
            raise InputError(f"{location[:80]} lies in no function. Give an address from the list.")
        return self._about(function) | {
            "reasons": self._ranking.reasons(function),
            "callers": self._shown(program.callers[function]),
            "calls": self._shown(program.callees[function]),
            "imports": sorted(program.imports[function]),
            "strings": program.texts[function],
            "globals": [*self._globals(function)],
        }

    def _about(self, function: int) -> Facts:
        return {
            "address": self._program.shown(function),
            "location": self._locations.of(function),
            **signature(self._program, function)._asdict(),
        }

    def _shown(self, functions: set[int]) -> list[int]:
        return sorted(map(self._program.shown, functions))

    @cached_property
    def _users(self) -> dict[Use, dict[int, set[int]]]:
        """The functions that use each global in each way."""
        program, users = self._program, {use: defaultdict[int, set[int]](set) for use in Use}
        regions = [each.region for each in program.scanner.pages]
        found = [(use, program.operands(use)) for use in Use]
        found.append((Use.WRITE, program.by_function(program.references.stores_through_lea())))
        for use, by_function in found:
            for function, targets in by_function.items():
                for at in targets:
                    is_data = Protection.WRITE in protection_at(regions, at)
                    if is_data and at not in program.loaded.imports:
                        users[use][at].add(function)
        return {use: dict(each) for use, each in users.items()}

    def _globals(self, function: int) -> Iterator[Facts]:
        """Its own and its helpers'. Those that it reads and others must set come first."""
        program, users, family, level = self._program, self._users, {function}, {function}
        while level := {
            callee
            for each in level
            for callee in program.callees[each] - family
            if len(program.callers[callee]) <= _FEW_CALLERS
        }:
            family |= level
        found = []
        for at in sorted({at for each in family for at in program.used[each]}):
            uses = [use for use in Use if users[use].get(at, set()) & family]
            setters = users[Use.WRITE].get(at, set())
            if uses and (setters or at not in program.pointers):  # or it is a constant table
                found.append(
                    {
                        "address": program.shown(at),
                        "name": program.module.names.get(at),
                        "uses": [use.name.lower() for use in uses],
                        "is_own": at in program.used[function],
                        "set_by": self._shown(setters),
                    }
                )
        return iter(sorted(found, key=_needs_attention, reverse=True))


def _needs_attention(each: Facts) -> tuple[bool, bool]:
    return "write" not in each["uses"] and bool(each["set_by"]), each["is_own"]
