"""The test guests, loaded and moved to an engine."""

from tests.support import GUESTS

LIBRARY = GUESTS / "abi" / "abi.dll"
PROGRAM = GUESTS / "abi" / "program.exe"


class Rig:
    """abi.dll in a machine, with `code` written over the start of its code section."""

    def __init__(self, machine, engine, *shims, code=None):
        self.machine, self.engine = machine, engine
        machine.provide(*shims)
        self.module = machine.load(LIBRARY)
        self.code = self.module.base + self.module.sections[0].offset
        if code:
            machine.patch(self.code, bytes.fromhex(code))
        self.snapshot = machine.snapshot()
        self.restore()

    def restore(self):
        self.machine.restore(self.snapshot, engine=self.engine)

    def call(self, name, *arguments, **options):
        return self.machine.call(self.module.export(name), *arguments, **options)

    def run(self, *arguments, **options):
        return self.machine.call(self.code, *arguments, **options)
