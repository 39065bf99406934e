import hashlib
import signal
import struct
import subprocess
import time

import pytest

from tests.generator.support import STANDIN, STEPS, export_address, make_game, steps_profile
from tests.support import TGEN, run_tgen
from tgen.generator.verify.report import verify


def outcomes(path, **options):
    findings = list(verify(str(path), **{"seed": 1} | options))
    return {finding.check: finding.outcome for finding in findings}, "\n".join(map(str, findings))


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("build", "outcome", "status"), [("earlier", "warning", 0), ("later", "FAILED", 1)]
)
def test_the_command_checks_the_stand_in_and_names_no_folder(tmp_path, build, outcome, status):
    game = make_game(tmp_path / "My Games" / "cube #1", build)
    done = run_tgen("verify", "--profile", STANDIN, "--game", game)
    assert done.returncode == status, done.stdout + done.stderr
    rows = [line.split()[:2] for line in done.stdout.splitlines()]
    for check in ("files", "boot", "generate", "order"):
        assert ["ok", check] in rows
    # The real game's answer, which the stand-in cannot give.
    assert [outcome, "known"] in rows
    assert "static_objects is 2, expected 248" in done.stdout
    first, second = (f"{n + 3} {32803 << 24} {32803 << 24} {-n << 16} {n + 1}\n" for n in (0, 1))
    assert hashlib.sha256((first + second).encode()).hexdigest() in done.stdout
    assert "/" not in done.stdout + done.stderr


def test_the_command_fails_on_an_unknown_build(game):
    done = run_tgen("verify", "--profile", "cubeworld", "--game", game)
    assert done.returncode == 1
    assert "Server.exe is an unknown build" in done.stdout
    assert "/" not in done.stdout + done.stderr


@pytest.mark.parametrize(
    "change",
    [
        ('"grid.dll"', '"gone.dll"'),
        ('"grid.dll"', '"gone.dll"\nfolder = "game"'),
        ('"grid.dll"', '"/home/Jane Doe/gone.dll"'),
        ('"grid.dll"', r"'C:\Users\Jane Doe\gone.dll'"),
        ('"grid.dll"', r'"C:\Users\Jane Doe\gone.dll"'),
        ('"grid.dll"', "/home/Jane/gone.dll"),
        ("size = 16", "size = 0"),
    ],
)
def test_a_failure_names_no_folder(write_profile, tmp_path, monkeypatch, change):
    monkeypatch.chdir(tmp_path.parent)
    path = write_profile(change).relative_to(tmp_path.parent)
    found, report = outcomes(path, game="Jane Doe")
    assert found == {"files": "FAILED"}
    assert not [word for word in ("Jane", "Doe", *tmp_path.parts[2:]) if word in report], report


def test_a_fault_is_reported_against_its_check(write_profile):
    found, report = outcomes(write_profile(), seed=666)
    assert found["boot"] == "FAILED" and "Null write" in report and "at 0x1000" in report
    found, _ = outcomes(write_profile(extra="[world]\nhome = [65003, 0]"))
    assert (found["boot"], found["generate"]) == ("ok", "FAILED")


@pytest.mark.parametrize(("number", "outcome"), [(9, "ok"), (8, "FAILED")])
def test_a_known_answer_is_made_with_its_own_seed(tmp_path, number, outcome):
    digest = hashlib.sha256(struct.pack("<9d", number, *[0] * 8)).hexdigest()
    steps = f"""
        [[generate]]
        call = "record"
        args = ["seed + x", 0, "f32(0)", "f64(0)", "i64(0)"]
        [[known_answer]]
        seed = 5
        x = 4
        y = 0
        values_sha256 = "{digest}"
    """
    assert outcomes(steps_profile(tmp_path, steps))[0]["known answer"] == outcome


def test_only_the_real_clock_fails_the_order_check(tmp_path, native):
    steps = '[[generate]]\ncall = "time_stamp"'
    assert outcomes(steps_profile(tmp_path, steps, 'engine = "native"'))[0]["order"] == "FAILED"
    found, report = outcomes(steps_profile(tmp_path, steps))
    assert (found["order"], found["engines"]) == ("ok", "ok")
    assert "native leaves this guest to an emulator" in report


def test_every_engine_is_compared(write_profile, native):
    found, report = outcomes(write_profile())
    assert found["engines"] == "ok" and "the same bytes on native, wasm and unicorn" in report


def patched(folder, code, step="generate", top=""):
    """A profile with a step that runs `code` and stores EAX in the grid."""
    grid, store = export_address(STEPS, "seen"), "8B4C2404 8901 C3"
    steps = f'[[{step}]]\ncall = "engine"\nargs = ["address({grid})"]\n'
    steps += '[[generate]]\ncall = "quarter"\nargs = [1]\n'
    steps += f'[[patch]]\nat = "engine"\nbytes = "{code} {store} CCCC"\n'
    steps += '[[patch]]\nat = "time_stamp"\nbytes = "CCCC"'  # or native would leave its page alone
    return steps_profile(folder, steps, top, layout='size = 1\ntype = "u16"')


SELECTOR = "8CC8"  # mov eax, cs: the real CPU's is Linux's
# addss of the NaNs 0xFFFFFF01 and 0xFFFFFFFF, of which the CPU gives the first; then eax + 1
NANS = "B801FFFFFF 660F6EC0 660F76C9 F30F58C1 660F7EC0 40"


@pytest.mark.parametrize(
    ("code", "pin", "engine", "outcome", "advice"),
    [
        (SELECTOR, "", "auto", "FAILED", 'Pin engine = "native"'),
        (SELECTOR, "native", "auto", "ok", "The pin keeps to native"),
        (NANS, "", "auto", "warning", "Do not use --engine unicorn"),
        (NANS, "", "unicorn", "FAILED", 'Pin engine = "wasm"'),
        (NANS, "unicorn", "auto", "warning", 'pin engine = "wasm"'),
    ],
)
def test_the_advice_is_an_engine_that_agrees_with_the_cpu(
    tmp_path, native, code, pin, engine, outcome, advice
):
    path = patched(tmp_path, code, top=f'engine = "{pin}"' if pin else "")
    found, report = outcomes(path, engine=engine)
    assert (found["order"], found["engines"]) == ("ok", outcome), report
    assert advice in report


def test_unicorns_own_boot_is_compared(tmp_path):
    assert "on unicorn is not as on" in outcomes(patched(tmp_path, NANS, "boot"))[1]


def test_a_guest_too_slow_for_unicorn_still_gets_its_other_checks(tmp_path):
    found, report = outcomes(patched(tmp_path, f"{NANS} 84C0 74FE"), timeout=1)  # spins if al is 0
    assert "unicorn needs more time. Raise --timeout" in report
    assert found["order"] == "ok" and "known answer" in found


def test_a_warning_from_the_boot_is_shown_before_a_chunk_fails(write_profile):
    check = "[[boot]]\ncheck = 1\nequals = 2\nwarn = true\n[world]\nhome = [65003, 0]"
    found, _ = outcomes(write_profile(extra=check))
    assert (found["boot"], found["generate"]) == ("warning", "FAILED")


@pytest.mark.thorough
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_the_command_can_be_stopped_while_the_guest_runs(write_profile, number):
    path = write_profile(extra="[world]\nhome = [65002, 0]")
    command = [*TGEN, "verify", "--profile", str(path), "--engine", "unicorn"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            next(line for line in process.stdout if "boot" in line)
            time.sleep(0.5)
            process.send_signal(number)
            assert process.wait(20) == 128 + number
        finally:
            process.kill()
