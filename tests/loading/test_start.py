"""Start-up code, and what KERNEL32 tells a guest of its modules and pages."""

import pytest

from tgen.emulator import GuestFault, Machine

START = "[[boot]]\nstart = true\n"
# What process.exe prints under Wine.
REPORT = """
    lower.tls lower.static upper.tls upper.static program.tls constructor upper=2
    inner.tls inner.dynamic late.tls late.dynamic late=2 again=1 ordinal=1 free=1
    no_function=127 no_library=126 by_address=1 kernel=1 late.dll length=1 process.exe cut=4
    error=122 query=28 code=32 image=1 stack=135172 null=65536 protect=1 old=2 before=4096 old=32
    joined=1 unmapped=0 nonsense=87 windows=1
"""


def noting(folder, name, needs=None):
    diary = folder.build("diary.dll", "diary.c")
    more = [f"-DNEEDS={needs}", noting(folder, needs)] if needs else []
    flags = (f'-DNAME="{name}"', f"-DFUNCTION={name}")
    return folder.build(f"{name}.dll", "noting.c", *flags, diary, *more)


@pytest.fixture
def process(folder):
    upper, late = noting(folder, "upper", "lower"), noting(folder, "late", "inner")
    program = folder.build("process.exe", "process.c", upper, "diary.dll")
    return [
        folder.path / name for name in (program, late, upper, "inner.dll", "lower.dll", "diary.dll")
    ]


def test_a_tls_callback_runs_once(boot, folder):
    binary = folder.build("tls.dll", "tls_callback.c", "-s")
    assert boot(binary, more=START * 2)(7, 3) == 47


def test_only_the_libraries_in_use_start_with_the_process(boot, folder, process):
    steps = f'{START}[[boot]]\ncall = "inner.dll!inner"\n'
    machine = boot(process[0].name, *process[1:], more=steps, call="report").generator.machine
    notes = machine.read_string(machine.modules[-1].export("diary")).decode().split()
    assert notes[1::2] == ["lower.static", "upper.static", "inner.static"]
    assert notes[-1] == "program.tls"


def test_a_dll_that_reports_failure_is_a_fault(boot, folder):
    with pytest.raises(GuestFault, match=r"entry point of failing\.dll reported failure"):
        boot(noting(folder, "failing"), "diary.dll", more=START, call="failing")


def test_loading_a_freed_dll_again_earns_a_warning(folder, process):
    with Machine() as machine:
        program, late, *_ = machine.load_all(*process)
        imports = {each.symbol: address for each, address in program.bindings.items()}
        name = machine.alloc(8)
        machine.write(name, b"late")
        for function, argument in [("LoadLibraryA", name), ("FreeLibrary", late.base)] * 2:
            assert machine.call(imports[function], argument, convention="stdcall")
        assert ["freed late.dll and loaded it again" in w for w in machine.warnings] == [True]


@pytest.fixture
def precision(folder):
    return folder.build("precision.exe", "precision.c")
