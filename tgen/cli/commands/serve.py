"""`tgen serve`: chunks and the map over HTTP."""

from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from tgen.cli.options import with_settings

if TYPE_CHECKING:
    from tgen.world import Settings

Host = Annotated[
    str | None,
    Option(metavar="ADDRESS", help="Where to listen. Default: 127.0.0.1.  [TGEN_HOST]"),
]
Port = Annotated[
    str | None, Option(metavar="N", help="0 takes any free one. Default: 8000.  [TGEN_PORT]")
]
RootPath = Annotated[
    str | None, Option(metavar="/PATH", help="The sub-path that a proxy uses.  [TGEN_ROOT_PATH]")
]
AllowedHosts = Annotated[
    list[str] | None,
    Option(metavar="NAME,...", help="Public names, such as a proxy's.  [TGEN_ALLOWED_HOSTS]"),
]
CorsOrigins = Annotated[
    list[str] | None,
    Option(metavar="URL,...", help="Sites whose pages may call us, or *.  [TGEN_CORS_ORIGINS]"),
]


def register(app: typer.Typer) -> None:
    app.command()(serve)


@with_settings()
def serve(
    settings: "Settings",
    host: Host = None,
    port: Port = None,
    root_path: RootPath = None,
    allowed_hosts: AllowedHosts = None,
    cors_origins: CorsOrigins = None,
) -> None:
    """Serve chunks and the map over HTTP.

    --profile may repeat; the first is the default. The job and debug routes need the token in
    TGEN_TOKEN. Where that is unset, a new one is printed at start.
    """
    import tgen_api

    tgen_api.serve(
        tgen_api.ServerSettings.load(
            **settings.model_dump(exclude_unset=True, exclude={"seed"}),
            seed=settings.given_seed,
            host=host,
            port=port,
            root_path=root_path,
            allowed_hosts=allowed_hosts,
            cors_origins=cors_origins,
        )
    )
