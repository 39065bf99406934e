"""From a profile's file to its `Spec`, with errors that name the file and the key."""

import re
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from json import detect_encoding
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from tgen import limits
from tgen.errors import InputError
from tgen.profile.expressions.tree import suggest
from tgen.profile.schema.spec import FORMAT, LAYOUT_KINDS

T = TypeVar("T", bound=BaseModel)

_MOST_PROBLEMS = 10
# Python's parser takes quadratic time over the parts of one.
_LONG_DOTTED_KEY = re.compile(r"""(?:\.\s*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')\s*+){64}""")


class ProfileError(InputError):
    """A profile, or a file that it names, cannot be used."""


@contextmanager
def blame(where: object) -> Iterator[None]:
    """Put a file's or a key's name before any complaint about input."""
    try:
        yield
    except InputError as error:
        raise ProfileError(f"{where}: {error}") from None


def read_table(path: Path, model: type[T]) -> T:
    """A TOML file that holds a part of a profile."""
    return validated(path, read_document(path), model)


def read_document(path: Path) -> dict[str, Any]:
    with blame(path):
        document = _parse_toml(_read_text(path))
        version = document.get("format")
        if isinstance(version, int) and version > FORMAT:
            raise InputError(f"format: this tgen reads formats up to {FORMAT}. Upgrade tgen.")
    return document


def validated(path: Path, document: dict[str, Any], model: type[T]) -> T:
    try:
        return model.model_validate(document)
    except ValidationError as error:
        problems = [f"{path}: {_explain(problem)}" for problem in _causes(error.errors())]
        raise ProfileError("\n".join(problems[:_MOST_PROBLEMS])) from None


def _read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(limits.PROFILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror}.") from None
    if data[:2] == b"MZ":
        raise InputError("this is a binary. Give a TOML profile that names it under [binary].")
    if len(data) > limits.PROFILE_BYTES:
        raise InputError(f"it is larger than {limits.PROFILE_BYTES:,} bytes, so not a profile.")
    try:
        text = data.decode(detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"line {line} is not UTF-8 text. Save the file as UTF-8.") from None
    # DOS's end-of-file mark, and the line ends of every system.
    return re.sub(r"\r+\n|\r", "\n", text.rstrip("\x1a"))


def _parse_toml(text: str) -> dict[str, Any]:
    if _LONG_DOTTED_KEY.search(text):
        raise InputError("it is nested too deeply to be a profile.")
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise InputError("it is nested too deeply to be a profile.") from None
    except ValueError as error:
        place = re.search(r"at line (\d+)", str(error))
        line = text.split("\n")[int(place[1]) - 1 if place else -1]
        raise InputError(f"this is not valid TOML: {error}. {_toml_advice(line)}") from None


def _toml_advice(line: str) -> str:
    if "\\" in line:
        return "Write a path with forward slashes, or in 'single quotes'."
    if re.search("[\u2018\u2019\u201c\u201d]", line):
        return 'Use straight quotes ("), not curly ones.'
    if odd := re.search(r"[^\t -~]", re.sub(r'"[^"]*"', "", line)):
        return f"Remove the character U+{ord(odd[0]):04X} from that line."
    return f"Mend this line (text and expressions need quotes): {line.strip()[:80]!r}"


def _causes(problems: list[ErrorDetails]) -> list[ErrorDetails]:
    """Leave out what merely follows from another problem, such as a list left empty."""
    parents = {problem["loc"][:n] for problem in problems for n in range(1, len(problem["loc"]))}
    return [problem for problem in problems if problem["loc"] not in parents]


def _explain(problem: ErrorDetails) -> str:
    key = ""
    for place, part in enumerate(problem["loc"]):
        is_kind = place == 1 and key == "layout" and part in LAYOUT_KINDS
        if isinstance(part, int):
            key += f"[{part + 1}]"
        elif not part.startswith(("<", "[key]")) and not is_kind:
            key += f".{part}" if key else part
    return f"{key}: {_complaint(problem)}" if key else _complaint(problem)


def _complaint(problem: ErrorDetails) -> str:
    context, given = problem.get("ctx", {}), problem["input"]
    match problem["type"]:
        case "value_error":
            return str(context["error"])
        case "missing" if problem["loc"] == ("layout",):
            return "this is missing. Add it; `tgen discover --profile FILE` proposes one."
        case "missing":
            return "this is missing. Add it."
        case "literal_error" if isinstance(given, str) and "'" in context["expected"]:
            choices = re.findall("'(.*?)'", context["expected"])
            return f"'{given[:60]}' is unknown. {suggest(given, choices)}"
        case "union_tag_invalid":
            kind = context["tag"]
            return f"the kind '{kind[:60]}' is unknown. {suggest(kind, LAYOUT_KINDS)}"
        case "union_tag_not_found":
            return f"the key 'kind' is missing. {suggest('', LAYOUT_KINDS)}"
        case "tuple_type" if isinstance(given, dict):
            return f"this is a list of tables, so write [[{problem['loc'][-1]}]], in two brackets."
        case "tuple_type":
            return "give a list, in [square brackets]."
        case "model_type" | "model_attributes_type" | "dict_type":
            return "give one table, with a [header] in single brackets."
        case "int_type" | "float_type" | "bool_type" if isinstance(given, str):
            return "this takes no text or expression. Write the value without quotes."
        case "too_short":
            return "this is empty. Add at least one."
    message = problem["msg"].replace("Input", "it").replace("Tuple", "it").replace("String", "it")
    return f"{message.replace(' after validation', '')}."
