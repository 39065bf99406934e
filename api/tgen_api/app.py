"""The application: its routes, inside its middleware."""

from functools import cache
from importlib.metadata import version

from fastapi import Depends, FastAPI
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware

from tgen.dumps import Dumps
from tgen.profile.hashed_files import ChangeGuard
from tgen.store.quota import Quota
from tgen.tiles import Tiler
from tgen.world import Service
from tgen_api.map import router as map_router
from tgen_api.map.level_routes import router as level_router
from tgen_api.metrics import Metrics
from tgen_api.middleware.address import Normalize
from tgen_api.middleware.compression import CompressText
from tgen_api.middleware.hosts import OwnHostsOnly
from tgen_api.middleware.observer import Observe
from tgen_api.middleware.shortcut import ChunkShortcut
from tgen_api.openapi import DescribedApp
from tgen_api.parameters import check_parameters
from tgen_api.problems import HANDLERS, problems
from tgen_api.routes import chunks, docs, dumps, jobs, luanti, search, spawn, status
from tgen_api.settings import ServerSettings


def create_app(service: Service, settings: ServerSettings) -> FastAPI:
    """The HTTP face of an open service, which stays the caller's to close."""
    metrics = Metrics(service)
    app = DescribedApp(
        title="tgen",
        summary="Terrain chunks from a game's own generator.",
        version=version("tgen-service"),
        openapi_url=None,  # routes/docs.py serves it, so that its query is checked too.
        generate_unique_id_function=lambda route: route.name,
        exception_handlers=HANDLERS,
        middleware=[
            *_cors(settings.cors_origins),
            Middleware(Normalize, settings.root_path),
            Middleware(Observe, settings, metrics),
            Middleware(OwnHostsOnly, settings),
            Middleware(ChunkShortcut),
            Middleware(CompressText),
        ],
    )
    app.state.service = service
    app.state.settings = settings
    app.state.metrics = metrics
    app.state.tiler = Tiler(service.backend)
    app.state.guards = {name: ChangeGuard(each.files) for name, each in service.profiles.items()}
    app.state.dumps = Dumps(settings.dumps, settings.dump_quota)
    app.state.quota = _quota(service, settings)
    for router in (
        chunks.router,
        spawn.router,
        luanti.router,
        status.router,
        jobs.router,
        search.router,
        search.open_router,
        dumps.router,
        docs.router,
        level_router,
        map_router,
    ):
        app.include_router(
            router, dependencies=[Depends(check_parameters)], responses=problems(422)
        )
    return app


def _quota(service: Service, settings: ServerSettings) -> Quota:
    @cache
    def own_keys() -> set[str]:
        """Each profile with the server's seed and options, raw and post-processed."""
        worlds, source = map(service.choose, service.profiles), service.backend.source
        return {
            source(profile, seed, post).world.key
            for profile, seed in worlds
            for post in ([None] if profile.level else [None, *service.posts])
        }

    most = settings.anonymous_quota, settings.anonymous_worlds
    return Quota(service.store.objects, *most, own_keys)


def _cors(origins: tuple[str, ...]) -> list[Middleware]:
    cors = Middleware(
        CORSMiddleware,
        allow_origins=origins,
        allow_methods=["GET", "HEAD", "POST", "DELETE"],
        allow_headers=["Authorization", "If-None-Match", "Range"],
        expose_headers=[
            "ETag",
            "Retry-After",
            "Location",
            "Content-Disposition",
            "Tile-State",
            "Tile-Source",
        ],
    )
    return [cors] if origins else []
