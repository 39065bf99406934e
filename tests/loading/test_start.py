"""Start-up code, and what KERNEL32 tells a guest of its modules and pages."""

import pytest

from tests import wine32
from tgen.emulator import FaultKind, GuestFault, Machine
from tgen.generator.verify.report import verify

pytestmark = pytest.mark.thorough  # they need MinGW

START = "[[boot]]\nstart = true\n"
# What process.exe prints under Wine.
REPORT = """
    lower.tls lower.static upper.tls upper.static program.tls constructor upper=2
    unloaded=126 inner.tls inner.dynamic late.tls late.dynamic late=2 again=1 ordinal=1 free=1
    no_function=127 no_library=126 by_address=1 behind.tls behind.dynamic forwarded=1
    kernel=1 late.dll length=1 process.exe cut=4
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
    text = "LIBRARY ahead.dll\nEXPORTS\nforwarded = behind.behind\n"
    ahead = folder.build("ahead.dll", folder.definitions("ahead.def", text), bare=True)
    others = ("inner.dll", "lower.dll", ahead, noting(folder, "behind"), "diary.dll")
    return [folder.path / name for name in (program, late, upper, *others)]


def test_a_process_starts_and_answers_as_on_windows(process, engine):
    with Machine() as machine:
        program, *_ = machine.load_all(*process)
        machine.run_to(program, program.base + program.image.symbol("main"))
        snapshot = machine.snapshot()
        for _ in range(2):  # which DLLs have started, and the pages' rights, are in the snapshot
            machine.restore(snapshot, engine=engine)
            report = machine.read_string(machine.call(program.export("report")))
            assert report.decode().split() == REPORT.split()
        assert ["absent.dll" in each for each in machine.warnings] == [True]


def test_wine_gives_the_same_report(process):
    # Wine spells a DLL's path as LoadLibrary was given it, and tgen as the file has it.
    assert wine32.run(process[0]).replace("LATE.dll", "late.dll").split() == REPORT.split()


def test_a_tls_callback_runs_once(boot, folder):
    binary = folder.build("tls.dll", "tls_callback.c", "-s")
    assert boot(binary, more=START * 2)(7, 3) == 47


def test_only_the_libraries_in_use_start_with_the_process(boot, folder, process):
    steps = f'{START}[[boot]]\ncall = "inner.dll!inner"\n[[boot]]\ncall = "ahead.dll!forwarded"\n'
    machine = boot(process[0].name, *process[1:], more=steps, call="report").generator.machine
    notes = machine.read_string(machine.modules[-1].export("diary")).decode().split()
    assert notes[1::2] == ["lower.static", "upper.static", "inner.static", "behind.static"]
    assert notes[-1] == "program.tls"


def test_a_dll_that_reports_failure_is_a_fault(boot, folder):
    with pytest.raises(GuestFault, match=r"entry point of failing\.dll reported failure"):
        boot(noting(folder, "failing"), "diary.dll", more=START, call="failing")


def test_a_freed_dll_starts_afresh_when_it_is_loaded_again(folder, process):
    program = folder.path / folder.build("reloads.exe", "reloads.c", "diary.dll")
    started = "inner.tls inner.dynamic late.tls late.dynamic"
    expected = f"{started} 1 2 {started} 1".split()
    assert wine32.run(program).split() == expected
    with Machine() as machine:
        module, *_ = machine.load_all(program, *process[1:])
        machine.run_to(module, module.base + module.image.symbol("main"))
        machine.call(module.base + module.image.symbol("main"))
        assert machine.output.decode().split() == expected


@pytest.fixture
def precision(folder):
    return folder.build("precision.exe", "precision.c")


@pytest.mark.parametrize(
    ("more", "bits"),
    [
        ("", 53),
        (START, 53),
        ('[[boot]]\nstart = "main"', 64),
        ("[cpu]\nx87_control = 0x037F", 64),
        ("[cpu]\nx87_control = 0x007F", 24),
    ],
)
def test_the_x87s_precision(boot, precision, more, bits):
    assert boot(precision, more=more)(0, 0) == bits


def test_a_program_that_stops_inside_main_keeps_its_frames(boot, precision):
    cell = boot(precision, more=f'{START}[[boot]]\nstart = "main_loop"')
    assert [cell(0, 0), cell(0, 1), cell(0, 2)] == [64, 1, 77]


def test_a_location_that_start_up_never_reaches_is_a_fault(boot, precision):
    with pytest.raises(GuestFault, match="ran to its end without reaching") as caught:
        boot(precision, more='[[boot]]\nstart = "terrain"')
    assert caught.value.kind == FaultKind.EXIT


def test_verify_warns_of_start_up_code_that_never_runs(folder, precision):
    def warnings(binary, more=""):
        findings = verify(str(folder.profile(binary, more=more)), seed=1)
        said = (each.detail for each in findings if each.outcome in ("warning", "FAILED"))
        # These guests do ignore the seed, and x or y.
        return " ".join(each for each in said if "changes nothing" not in each)

    library = folder.build("tls.dll", "tls_callback.c", "-s")
    assert "tls.dll has TLS callbacks and an entry point that the profile" in warnings(library)
    assert "precision.exe has an entry point that" in warnings(precision, START)
    assert warnings(library, START) == warnings(precision, '[[boot]]\nstart = "main"') == ""


def test_a_fault_says_that_start_up_code_never_ran(boot, folder):
    binary = folder.build("tls.dll", "tls_callback.c", "-s")
    null_call = '[[boot]]\ncall = "seed - seed"'
    for more, is_advised in (null_call, True), (START + null_call, False):
        with pytest.raises(GuestFault) as caught:
            boot(binary, more=more)
        assert ("Begin [[boot]] with start = true" in caught.value.report) == is_advised


def test_the_start_up_of_a_static_cpp_library(boot, folder):
    cell = boot(folder.build("static.dll", "standard.cpp", "-static", "-s"), more=START)
    assert cell(7, 3) == 30


def test_a_library_that_the_preview_alone_names_starts_for_previews_alone(boot, folder, process):
    # Each DLL that starts adds to the diary, whose text is the preview's ground.
    world = f'{START}[[boot]]\ncall = "diary.dll!text"\nsave = "notes"\n'
    preview = (
        '[[preview.generate]]\ncall = "inner.dll!inner"\n'
        '[preview]\nground = { at = "notes", type = "u8" }\n'
    )
    plain, previewing = (
        boot("upper.dll", *process[3:], more=more, call="diary.dll!text").generator
        for more in (world, world + preview)
    )
    assert plain.profile.fingerprint == previewing.profile.fingerprint
    for _ in range(2):
        notes = bytes(previewing.preview(0, 0, 1, 99, 1).ground[0].tolist()).rstrip(b"\0")
        assert notes.split()[1::2] == [b"lower.static", b"upper.static", b"inner.static"]
        for generator in plain, previewing:
            generator.chunk(0, 0)
            notes = generator.machine.read_string(generator.machine.modules[-1].export("diary"))
            assert notes.split()[1::2] == [b"lower.static", b"upper.static"]
