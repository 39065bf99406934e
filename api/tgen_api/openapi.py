"""What the OpenAPI document needs beyond FastAPI's own, for generated clients to work."""

from typing import Any

from fastapi import FastAPI

_TEXT = ("text/", "application/x-ndjson")
_BYTES = {"type": "string", "format": "binary"}


class DescribedApp(FastAPI):
    def openapi(self) -> dict[str, Any]:
        document = super().openapi()
        for operations in document["paths"].values():
            for operation in operations.values():
                for answer in operation["responses"].values():
                    if content := answer.get("content"):
                        answer["content"] = _with_schemas(content)
        return document


def _with_schemas(content: dict[str, dict[str, Any]]) -> dict[str, dict[str, Any]]:
    """JSON comes last: a generator gives an operation one result, that of its first media type."""
    return {
        name: {"schema": {"type": "string"} if name.startswith(_TEXT) else _BYTES} | content[name]
        for name in sorted(content, key=lambda name: name == "application/json")
    }
