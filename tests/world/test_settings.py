from pathlib import Path

import pytest

from tgen import InputError
from tgen.world import Settings


def test_an_argument_beats_its_variable_which_beats_the_default(monkeypatch):
    monkeypatch.setenv("TGEN_SEED", "-2")
    monkeypatch.setenv("TGEN_WORKERS", "3")
    monkeypatch.setenv("TGEN_ENGINE", "")
    monkeypatch.setenv("TGEN_NOT_A_SETTING", "1")
    settings = Settings.load(workers=5, seed=None)
    assert (settings.seed, settings.workers, settings.engine) == (2**32 - 2, 5, "auto")


@pytest.mark.parametrize(
    ("name", "text", "value"),
    [
        ("profile", "demo, my dir/a.toml", ("demo", "my dir/a.toml")),
        ("seed", "0x10", 16),
        ("seed", "007", 7),
        ("engine", "Unicorn", "unicorn"),
        ("dump_quota", "1GiB", 2**30),
        ("game", "~/game", Path.home() / "game"),
    ],
)
def test_variables_as_people_write_them(monkeypatch, name, text, value):
    monkeypatch.setenv(f"TGEN_{name.upper()}", text)
    assert getattr(Settings.load(), name) == value


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("seed", "18446744073709551616"),
        ("seed", "-9223372036854775809"),
        ("options", "floor"),
        ("seed", "1.5"),
        ("workers", "0"),
        ("timeout", "0"),
        ("timeout", "nan"),
        ("timeout", "inf"),
        ("engine", "qemu"),
        ("profile", ","),
    ],
)
def test_a_bad_value_is_named_with_where_it_came_from(monkeypatch, name, text):
    with pytest.raises(InputError, match=f"for {name}"):
        Settings.load(**{name: text})
    monkeypatch.setenv(f"TGEN_{name.upper()}", text)
    with pytest.raises(InputError, match=f"for TGEN_{name.upper()}"):
        Settings.load()


def test_the_default_store_is_in_the_users_data_folder(monkeypatch, tmp_path):
    monkeypatch.delenv("TGEN_STORE")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    assert Path(Settings.load().store).is_relative_to(tmp_path)


def test_cores_are_counted_on_systems_without_affinity(monkeypatch):
    monkeypatch.delattr("os.sched_getaffinity", raising=False)
    monkeypatch.setattr("os.cpu_count", lambda: 7)
    assert Settings.load().workers == 7


def test_every_setting_is_documented():
    page = (Path(__file__).parents[2] / "docs" / "settings.md").read_text()
    assert [name for name in Settings.model_fields if f"`TGEN_{name.upper()}`" not in page] == []
