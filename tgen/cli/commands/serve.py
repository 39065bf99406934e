"""`tgen serve`: chunks and the map over HTTP."""

from typing import TYPE_CHECKING, Annotated

from tgen.cli.options import setting, with_settings

if TYPE_CHECKING:
    from tgen.world import Settings

Host = Annotated[str | None, setting("host", "ADDRESS", "Where to listen. Default: 127.0.0.1.")]
Port = Annotated[str | None, setting("port", "N", "0 takes any free one. Default: 8000.")]
RootPath = Annotated[str | None, setting("root-path", "/PATH", "The sub-path that a proxy uses.")]
AllowedHosts = Annotated[
    list[str] | None, setting("allowed-hosts", "NAME,...", "Public names, such as a proxy's.")
]
CorsOrigins = Annotated[
    list[str] | None, setting("cors-origins", "URL,...", "Sites whose pages may call us, or *.")
]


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
