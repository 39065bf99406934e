"""Adding to the runtime means adding a test, and a signature for traces."""

import ast
import re
from pathlib import Path

from tests.support import GUESTS
from tgen.emulator import Machine
from tgen.emulator.inspection.trace import signature_of
from tgen.emulator.windows.runtime.host import Host


def named_by_tests():
    trees = (ast.parse(file.read_text()) for file in Path(__file__).parent.glob("test_*.py"))
    for tree in trees:
        for node in ast.walk(tree):
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                yield from node.value.split()
    for file in [*(GUESTS / "programs").iterdir(), *(GUESTS / "throws").glob("*.def")]:
        yield from re.findall(r"\?[\w?@]+|\w+", file.read_text())


def test_every_function_is_named_by_a_test():
    with Machine() as machine:
        names = {name for name in machine.runtime.exports if isinstance(name, str)}
    shims = {name for each in Host(print).shims() for name in each.names}
    names |= shims
    assert len(names) > 300
    names = {name for name in names if not name.startswith("tgen_")}
    assert names - set(named_by_tests()) == set()


def test_every_import_of_the_test_guest_is_supplied_and_can_be_traced(crt):
    machine = crt.machine
    (code,) = (region for region in machine.regions if region.name == "runtime.dll .text")
    assert {machine.process.linker.supplier(each) for each in crt.guest.imports} == {
        "runtime",
        "shim",
    }
    functions = [each.symbol for each, address in crt.guest.bindings.items() if address in code]
    assert len(functions) > 300
    assert [name for name in functions if not signature_of(machine.runtime, name)] == []
