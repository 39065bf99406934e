"""Putting a request in the one form that the routes know."""

from starlette.types import ASGIApp, Receive, Scope, Send


class Normalize:
    """Serves HEAD as GET, and a sub-path whether or not the proxy removed it."""

    def __init__(self, app: ASGIApp, root_path: str) -> None:
        self.app = app
        self.root_path = root_path

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            # A copy: the server leaves out a HEAD answer's body by the method in its own scope.
            scope = dict(scope)
            if scope["method"] == "HEAD":
                scope["method"] = "GET"
            if self.root_path:
                scope["root_path"] = self.root_path
                if not f"{scope['path']}/".startswith(f"{self.root_path}/"):
                    scope["path"] = self.root_path + scope["path"]
        await self.app(scope, receive, send)
