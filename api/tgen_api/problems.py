"""Every error as application/problem+json (RFC 9457), by one table from exception to status."""

import logging
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException

from tgen.dumps.capture import DumpQuotaError
from tgen.dumps.folder import UnknownDumpError
from tgen.emulator import FaultKind, GuestFault
from tgen.emulator.debug.dump_reader import NotInDumpError
from tgen.errors import (
    BusyError,
    ClosedError,
    InputError,
    JobStateError,
    LimitError,
    MissingExtraError,
    NotFoundError,
    OutsideWorldError,
    StoreError,
    TgenError,
)
from tgen_api.access import has_token

log = logging.getLogger(__name__)

MEDIA_TYPE = "application/problem+json"
RETRY_SOON = {"Retry-After": "2"}

# By exact class. Other errors, such as a profile's or a model's, are not the client's doing.
STATUSES: dict[type[TgenError], int] = {
    OutsideWorldError: 404,
    NotFoundError: 404,
    UnknownDumpError: 404,
    JobStateError: 409,
    InputError: 422,
    LimitError: 422,
    NotInDumpError: 422,
    MissingExtraError: 501,
    BusyError: 503,
    ClosedError: 503,
    StoreError: 503,
    DumpQuotaError: 507,
}

_MEANINGS = {
    400: "The request cannot be read, or its URL and headers are too long.",
    401: "The token is missing or wrong.",
    404: "No such name, or a place outside the world.",
    409: "Not possible in the job's present state.",
    413: "The body is too large.",
    422: "A value is wrong, or past a limit.",
    500: "The guest or its worker failed.",
    503: "Too much is waiting, or the store is out of reach. See `Retry-After`.",
    504: "The guest ran out of time.",
    507: "The dumps have filled their quota.",
}

Problem = HTTPException
"""Raise `Problem(status, detail)` for an error that only HTTP knows."""


class ProblemDetails(BaseModel):
    type: str = "about:blank"
    title: str = Field(examples=["Not Found"])
    status: int = Field(examples=[404])
    detail: str = Field(description="The cause and the remedy.")
    fault: str | None = Field(None, description="The kind of a guest's fault.")
    report: str | None = Field(None, description="The full fault report. Needs the token.")


def problems(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """What a route passes as `responses=` to document its errors."""
    content = {MEDIA_TYPE: {"schema": ProblemDetails.model_json_schema()}}
    return {status: {"description": _MEANINGS[status], "content": content} for status in statuses}


def problem_response(
    status: int, detail: str, headers: Mapping[str, str] | None = None, **more: str | None
) -> Response:
    # A message may quote a request, and JSON lets a request hold text that UTF-8 cannot.
    detail = detail.encode(errors="backslashreplace").decode()
    fields = {"title": HTTPStatus(status).phrase, "status": status, "detail": detail, **more}
    body = ProblemDetails.model_validate(fields).model_dump_json(exclude_none=True)
    return Response(body, status, headers, MEDIA_TYPE)


async def tgen_error(request: Request, error: TgenError) -> Response:
    if isinstance(error, GuestFault) and error.kind == FaultKind.NO_SUCH_WORLD:
        return problem_response(404, error.cause)
    if isinstance(error, GuestFault):
        return _guest_fault(request, error)
    status, detail = STATUSES.get(type(error), 500), str(error)
    if status >= 500 and not isinstance(error, BusyError | ClosedError | MissingExtraError):
        # These messages may name the server's files.
        log.error("%s", "\n".join([detail, *getattr(error, "__notes__", ())]))
        if not has_token(request):
            detail = "The server could not do this. Its log has the cause."
    return problem_response(status, detail, RETRY_SOON if status == 503 else None)


def _guest_fault(request: Request, fault: GuestFault) -> Response:
    log.error("%s", fault.report or fault)
    detail = " ".join([fault.cause, *getattr(fault, "__notes__", ())])
    profiles = request.app.state.service.profiles.values()
    if any(each.dump for each in profiles) and not has_token(request):
        # A bad pointer or count is bytes of the dump, which may be a secret's.
        detail = f"The guest failed: {fault.kind}. The server's log has the cause."
    return problem_response(
        504 if fault.kind is FaultKind.TIMEOUT else 500,
        detail,
        fault=fault.kind.value,
        report=fault.report if has_token(request) else None,
    )


async def _http_error(request: Request, error: HTTPException) -> Response:
    detail, headers = error.detail, error.headers
    if detail == HTTPStatus(error.status_code).phrase:
        detail = f"{detail}. The routes are listed at {request.scope.get('root_path', '')}/docs."
    if error.status_code == 405:
        # The router names the method of only the first route with this path.
        path = getattr(request.scope.get("route"), "path", None)
        named = (headers or {}).get("Allow", "").replace(",", " ").split()
        methods = {each.upper() for each in request.app.openapi()["paths"].get(path) or named}
        headers = {"Allow": ", ".join(sorted(methods | {"HEAD"} if "GET" in methods else methods))}
    return problem_response(error.status_code, detail, headers)


async def _invalid_request(request: Request, error: RequestValidationError) -> Response:
    return problem_response(422, " ".join(map(_mistake, error.errors()[:5])))


def _mistake(error: Mapping[str, Any]) -> str:
    source, *place = error["loc"]
    if error["type"] == "json_invalid":
        return f"The body is not JSON: {error['ctx']['error']}, at character {place[0]}."
    if isinstance(error.get("input"), bytes):
        return "Send the body as JSON, with the header 'Content-Type: application/json'."
    name = ".".join(map(str, place))[:80] or source
    return f"{name}: {error['msg'].removeprefix('Value error, ').rstrip('.')}."


HANDLERS: dict[Any, Any] = {
    TgenError: tgen_error,
    HTTPException: _http_error,
    RequestValidationError: _invalid_request,
}
