"""The OpenAPI document, and Swagger UI. FastAPI's own page for that needs the internet."""

import json
from string import Template

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse, JSONResponse

from tgen_api.map.libraries import library

router = APIRouter()

_STYLE, _SCRIPT = "swagger-ui.css", "swagger-ui-bundle.js"
_PAGE = Template("""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>tgen's HTTP API</title>
<link rel="icon" href="data:,">
<link rel="stylesheet" href="$style" integrity="$style_hash" crossorigin>
<div id="routes">
  If this text stays, Swagger UI has not loaded. For a page that needs no internet, install tgen
  again with npm on the PATH. The description itself is <a href="openapi.json">openapi.json</a>.
</div>
<script src="$script" integrity="$script_hash" crossorigin></script>
<script>
  SwaggerUIBundle({ url: $description, dom_id: "#routes", deepLinking: true, validatorUrl: null })
</script>
</html>
""")


@router.get("/openapi.json", include_in_schema=False)
def get_description(request: Request) -> JSONResponse:
    root_path = request.scope.get("root_path", "").rstrip("/")
    servers = {"servers": [{"url": root_path}]} if root_path else {}
    return JSONResponse(request.app.openapi() | servers)


@router.get("/docs", include_in_schema=False)
def get_docs(request: Request) -> HTMLResponse:
    swagger = library("swagger-ui-dist")
    description = f"{request.scope.get('root_path', '')}/openapi.json"
    page = _PAGE.substitute(
        style=swagger.url + _STYLE,
        style_hash=swagger.hashes[_STYLE],
        script=swagger.url + _SCRIPT,
        script_hash=swagger.hashes[_SCRIPT],
        description=json.dumps(description).replace("<", "\\u003c"),
    )
    return HTMLResponse(page)
