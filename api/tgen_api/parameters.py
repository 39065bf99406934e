"""Checking a request's parameters: none may be unknown to its route, or given twice."""

import inspect
from collections.abc import Callable, Coroutine, Iterator
from difflib import get_close_matches
from typing import Any

from fastapi import Request, Response
from fastapi.dependencies.models import Dependant
from fastapi.routing import APIRoute
from pydantic import ValidationError, create_model

from tgen_api.dependencies import OPTION_PREFIX
from tgen_api.problems import Problem

CACHE_BUSTER = "_"
_ANY_OPTION = f"{OPTION_PREFIX}NAME"


async def check_parameters(request: Request) -> None:
    """A dependency of every route."""
    if not request.scope["query_string"]:
        return
    known, seen = set(_declared(request.scope["route"].dependant)), set()
    if "seed" in known:  # the route names a world
        known.add(_ANY_OPTION)
    for name, _ in request.query_params.multi_items():
        if name == CACHE_BUSTER:
            continue
        if (_ANY_OPTION if name.startswith(OPTION_PREFIX) else name) not in known:
            raise Problem(422, _unknown(name[:40], sorted(known)))
        if name in seen:
            raise Problem(422, f"The parameter {name[:40]!r} is given twice. Give it once.")
        seen.add(name)


class HotRoute(APIRoute):
    """Validates all parameters in one call. One at a time, they cost more than a stored chunk.

    Its function takes the request, and then only parameters of the path and the query.
    """

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        _, *parameters = inspect.signature(self.endpoint).parameters.values()
        fields: dict[str, Any] = {
            each.name: (each.annotation, ... if each.default is each.empty else each.default)
            for each in parameters
        }
        model, explain = create_model(self.name, **fields), super().get_route_handler()

        async def handle(request: Request) -> Response:
            await check_parameters(request)
            try:
                values = model.model_validate({**request.query_params, **request.path_params})
            except ValidationError:
                return await explain(request)
            response: Response = await self.endpoint(request, **vars(values))
            return response

        return handle


def _declared(dependant: Dependant) -> Iterator[str]:
    yield from (parameter.alias for parameter in dependant.query_params)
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
