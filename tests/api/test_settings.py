import pytest
from tgen_api import ServerSettings

from tgen.errors import InputError


@pytest.mark.parametrize(
    ("name", "text", "value"),
    [
        ("root_path", "terrain/", "/terrain"),
        ("root_path", "/a/b.c", "/a/b.c"),
        ("root_path", "/", ""),
        ("cors_origins", "*", ("*",)),
        ("cors_origins", "https://A.test/, http://b:1", ("https://a.test", "http://b:1")),
        ("allowed_hosts", "api,", ("api",)),
        ("allowed_hosts", "https://A.test:8443/map, *.b.test.", ("a.test", "*.b.test")),
        ("allowed_hosts", "bücher.test [::2]:80 *", ("xn--bcher-kva.test", "::2", "*")),
        ("token", " ", None),
        ("port", "0", 0),
    ],
)
def test_variables_are_taken_as_people_write_them(monkeypatch, name, text, value):
    monkeypatch.setenv(f"TGEN_{name.upper()}", text)
    assert getattr(ServerSettings.load(), name) == value


@pytest.mark.parametrize(
    ("variable", "text"),
    [
        ("TGEN_ROOT_PATH", "https://example.org/terrain"),
        ("TGEN_ROOT_PATH", "/a/../b"),
        ("TGEN_ROOT_PATH", "//a"),
        ("TGEN_CORS_ORIGINS", "example.org"),
        ("TGEN_CORS_ORIGINS", "https://example.org/map"),
        ("TGEN_ALLOWED_HOSTS", "a.test;b.test"),
        ("TGEN_ALLOWED_HOSTS", "*a.test"),
        ("TGEN_ALLOWED_HOSTS", ".a.test"),
        ("TGEN_PORT", "65536"),
        ("TGEN_MAX_AGE", "-1"),
    ],
)
def test_a_bad_variable_is_named(monkeypatch, variable, text):
    monkeypatch.setenv(variable, text)
    with pytest.raises(InputError, match=variable):
        ServerSettings.load()


def test_the_token_is_not_shown_with_the_settings():
    assert "hidden" not in repr(ServerSettings.load(token="hidden"))
