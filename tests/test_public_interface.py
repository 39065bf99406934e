"""Promise 1: what the manual of a release shows keeps working.

tests/data/public-interface.txt lists those Python names, flags, variables, routes and profile keys,
and released-programs.txt holds the manuals' Python examples. Add to both at each release.
"""

import dataclasses
import enum
import importlib
import inspect
import subprocess
import sys

import pytest
import typer
from pydantic import BaseModel
from tgen_api import ServerSettings, create_app

from tests.server import environment
from tests.support import DATA, need_module
from tgen import cli
from tgen.emulator import Machine
from tgen.profile.schema.spec import Spec
from tgen.world import Service

PINNED = DATA / "public-interface.txt"
PACKAGES = ("tgen", "tgen.emulator", "tgen.terrain", "tgen.world", "tgen_api")


def parameters(name, function):
    for index, parameter in enumerate(inspect.signature(function).parameters.values()):
        if parameter.name not in ("self", "cls") and not parameter.name.startswith("_"):
            place = "keyword" if parameter.kind is parameter.KEYWORD_ONLY else f"place {index}"
            need = "required" if parameter.default is parameter.empty else "optional"
            yield f"{name}({parameter.name}) {place}, {need}"


def members(name, kind):
    if issubclass(kind, enum.Enum):
        yield from (f"{name}.{member}" for member in kind.__members__)
    elif issubclass(kind, BaseModel):
        yield from (f"{name}.{field}" for field in kind.model_fields)
    else:
        if dataclasses.is_dataclass(kind):
            yield from (f"{name}.{f.name}" for f in dataclasses.fields(kind) if f.name[0] != "_")
        elif inspect.isfunction(kind.__init__) and kind.__init__.__module__.startswith("tgen"):
            yield from parameters(name, kind.__init__)
        for member, value in inspect.getmembers(kind):
            if not member.startswith("_"):
                yield f"{name}.{member}"
                if inspect.isfunction(value):
                    yield from parameters(f"{name}.{member}", value)


def python_names():
    with Machine() as machine:
        yield from (f"tgen.emulator.Module.{name}" for name in dir(machine.runtime))
        yield from (f"tgen.emulator.Machine.{name}" for name in dir(machine))
    formats = importlib.import_module("tgen.terrain.formats")
    modules = [(module, module.__all__) for module in map(importlib.import_module, PACKAGES)]
    for module, names in [*modules, (formats, ("encode", "load", "save"))]:
        for short in names:
            name, value = f"{module.__name__}.{short}", getattr(module, short)
            yield name
            if inspect.isfunction(value):
                yield from parameters(name, value)
            elif inspect.isclass(value) and module.__name__ != "tgen":
                yield from members(name, value)


def flags(name, command):
    yield name
    yield from (f"{name} {flag}" for parameter in command.params for flag in parameter.opts)
    for child, subcommand in getattr(command, "commands", {}).items():
        yield from flags(f"{name} {child}", subcommand)


def fields(schema, definitions, path, above=()):
    """Every property that a JSON schema reaches, as a dotted path."""
    if reference := schema.get("$ref"):
        if reference in above:  # a step may hold steps
            return
        schema, above = definitions[reference.rpartition("/")[2]], (*above, reference)
    for name, child in schema.get("properties", {}).items():
        yield f"{path}.{name}"
        yield from fields(child, definitions, f"{path}.{name}", above)
    inner = [schema.get("items"), schema.get("additionalProperties")]
    for child in (*schema.get("anyOf", ()), *schema.get("oneOf", ()), *inner):
        if isinstance(child, dict):
            yield from fields(child, definitions, path, above)


def routes():
    settings = ServerSettings.load(store="off")
    with Service(settings) as service:
        document = create_app(service, settings).openapi()
    for path, methods in document["paths"].items():
        for method, operation in methods.items():
            route = f"{method.upper()} {path}"
            yield route
            yield from (f"{route} {p['in']}.{p['name']}" for p in operation.get("parameters", ()))
            bodies = {"body": operation.get("requestBody", {})}
            bodies |= {code: r for code, r in operation["responses"].items() if code[0] == "2"}
            for title, body in bodies.items():
                schema = body.get("content", {}).get("application/json", {}).get("schema", {})
                yield from fields(schema, document["components"]["schemas"], f"{route} {title}")


def current():
    profile = Spec.model_json_schema()
    return {
        *(f"python: {line}" for line in python_names()),
        *(
            f"command: {line}"
            for line in flags("tgen", typer.main.get_command(cli.app.create_app()))
        ),
        *(f"variable: TGEN_{name.upper()}" for name in ServerSettings.model_fields),
        *(f"http: {line}" for line in routes()),
        *(f"profile: {line[1:]}" for line in fields(profile, profile["$defs"], "")),
    }


def test_no_documented_name_has_gone_or_changed():
    assert sorted(set(PINNED.read_text("utf-8").splitlines()) - current()) == []


@pytest.mark.thorough
@pytest.mark.timeout(600)
def test_the_programs_in_released_manuals_run(tmp_path):
    need_module("onnx")
    for program in (DATA / "released-programs.txt").read_text("utf-8").split("# ----"):
        command, variables = [sys.executable, "-c", program], environment(tmp_path)
        done = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True)
        assert done.returncode == 0, program + done.stderr
