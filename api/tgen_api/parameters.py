"""Refusing a query that says something which its route would not hear."""

from collections.abc import Iterator
from difflib import get_close_matches

from fastapi import Request
from fastapi.dependencies.models import Dependant

from tgen_api.dependencies import OPTION_PREFIX, world_query
from tgen_api.problems import Problem

CACHE_BUSTER = "_"
_ANY_OPTION = f"{OPTION_PREFIX}NAME"


async def check_parameters(request: Request) -> None:
    """A dependency of every route."""
    if not request.scope["query_string"]:
        return
    known, seen = set(_declared(request.scope["route"].dependant)), set()
    for name, _ in request.query_params.multi_items():
        if name == CACHE_BUSTER:
            continue
        if (_ANY_OPTION if name.startswith(OPTION_PREFIX) else name) not in known:
            raise Problem(422, _unknown(name[:40], sorted(known)))
        if name in seen:
            raise Problem(422, f"The parameter {name[:40]!r} is given twice. Give it once.")
        seen.add(name)


def _declared(dependant: Dependant) -> Iterator[str]:
    yield from (parameter.alias for parameter in dependant.query_params)
    if dependant.call is world_query:
        yield _ANY_OPTION
    for each in dependant.dependencies:
        yield from _declared(each)


def _unknown(name: str, known: list[str]) -> str:
    guess = "".join(
        f" Did you mean {like!r}?" for like in get_close_matches(name.lower(), known, 1)
    )
    return (
        f"There is no parameter {name!r} here.{guess} This route takes "
        f"{', '.join(known) or 'none'}, and ignores {CACHE_BUSTER!r}, which gets past a cache."
    )
