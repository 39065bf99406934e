"""What the server gives the writers of clients: a JavaScript module, and a page that uses it."""

from functools import cache

from fastapi import APIRouter, Depends, Request, Response

from tgen_api.dependencies import terrain_of
from tgen_api.etags import revalidated
from tgen_api.map.client_module import client_module
from tgen_api.map.page import render_flight_page

router = APIRouter()


@router.get(
    "/v1/tgc.js", response_class=Response, responses={200: {"content": {"text/javascript": {}}}}
)
def get_tgc_module(request: Request) -> Response:
    """A JavaScript module for browsers and Node, which decodes `.tgc` and streams land."""
    return revalidated(request, client_module(), "text/javascript")


@router.get("/3d", include_in_schema=False, dependencies=[Depends(terrain_of)])
def get_flight_page(request: Request) -> Response:
    """The page's query names the world."""
    return revalidated(request, _flight_page(), "text/html")


@cache
def _flight_page() -> bytes:
    return render_flight_page().encode()
