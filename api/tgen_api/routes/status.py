"""What is served, and how the server is doing."""

from typing import Literal, Self

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import BaseModel, Field
from starlette.responses import PlainTextResponse

from tgen.formats import FORMATS
from tgen.formats.levels import LEVEL_FORMATS
from tgen.generator import Profile, ProfileError
from tgen.profile.schema.seeds import seed_in_json
from tgen.sources.spec import WorldSpec
from tgen.terrain.description import Tile, describe_tiles
from tgen.tiles.legend import Legend, PostLegend
from tgen.workers.loop import in_thread
from tgen.world import World
from tgen_api.dependencies import ProfileName, Seed, ServiceDep, bounded, options_in
from tgen_api.problems import Problem, problems

router = APIRouter(tags=["status"])

_SEED_TYPE = "A string if the profile's `seed_bits` is 64."


class ServedOption(BaseModel):
    """A number from `min` to `max`, or else the name of one of `choices`."""

    name: str = Field(examples=["version"])
    description: str
    type: Literal["integer", "number", "choice"]
    default: int | float | str = Field(description="The server's.")
    min: int | float | None
    max: int | float | None
    choices: list[str] | None


class ServedLevel(BaseModel):
    option: str | None = Field(description="The one that numbers the levels.", examples=["depth"])
    formats: list[str] = Field(examples=[list(LEVEL_FORMATS)])
    tiles: tuple[Tile, ...] = Field(description="An id that is not listed is solid.")

    @classmethod
    def of(cls, profile: Profile) -> Self | None:
        if not (layout := profile.level):
            return None
        option, tiles = layout.option_among(profile.options), describe_tiles(layout.palette)
        return cls(option=option, formats=list(LEVEL_FORMATS), tiles=tiles)


class ServedProfile(Legend):
    name: str = Field(examples=["demo"])
    description: str
    chunk_size: int = Field(description="Columns along a chunk's side.", examples=[256])
    bounds: tuple[int, int, int, int] = Field(
        description="The world's chunks: x0, y0, x1, y1, inclusive.",
        examples=[[0, 0, 65535, 65535]],
    )
    bounds_depend_on: list[str] = Field(
        description="The options that change `bounds` and `home`, and perhaps `seed`."
    )
    home: tuple[int, int] = Field(description="A chunk to start at.", examples=[[32803, 32803]])
    seed_bits: Literal[32, 64]
    default_seed: int | str = Field(description=_SEED_TYPE, examples=[26879])
    options: list[ServedOption] = Field(description="Each is set with `?option.NAME=VALUE`.")
    level: ServedLevel | None = Field(
        description="Null for terrain. Else each world is one flat level, chunk (0, 0)."
    )


class Served(BaseModel):
    default_profile: str = Field(examples=["demo"])
    default_seed: int | str = Field(description=_SEED_TYPE, examples=[26879])
    profiles: list[ServedProfile]
    posts: list[str] = Field(description="The post-processors.", examples=[["erode"]])
    post_processors: list[PostLegend] = Field(description="The same, described.")
    formats: list[str] = Field(examples=[list(FORMATS)])


class Health(BaseModel):
    status: Literal["ok"]
    version: str = Field(examples=["0.1.0"])
    engine: str = Field(description="What runs the guests.", examples=["native", "unicorn"])
    workers: int = Field(examples=[8])
    busy: int = Field(description="Workers that are running a guest.", examples=[2])
    queued: int = Field(description="Chunks that wait for a worker.", examples=[0])


@router.get("/v1/profiles", responses=problems(404))
async def list_profiles(
    request: Request, service: ServiceDep, profile: ProfileName = None, seed: Seed = None
) -> Served:
    """The names that `profile` and `post` take, and the defaults.

    A seed and options stand in for one profile's defaults, and so show the bounds that they give.
    """
    number = None if seed is None else int(seed)
    asked = service.choose(profile or None, number, options_in(request.query_params))
    worlds = {name: service.choose(name) for name in service.profiles} | {asked[0].name: asked}
    profiles = [describe(WorldSpec(await bounded(request, p, n), n)) for p, n in worlds.values()]
    return Served(
        default_profile=profiles[0].name,
        default_seed=profiles[0].default_seed,
        profiles=profiles,
        posts=list(service.posts),
        post_processors=[PostLegend.of(service.backend.post_processor(n)) for n in service.posts],
        formats=list(FORMATS),
    )


def describe(world: World | WorldSpec) -> ServedProfile:
    profile = world.profile
    plain = ("name", "description", "chunk_size", "bounds", "home", "seed_bits")
    return ServedProfile.of(
        profile,
        **{name: getattr(profile, name) for name in plain},
        bounds_depend_on=profile.spec.bounds_depend_on,
        level=ServedLevel.of(profile),
        default_seed=seed_in_json(world.seed, profile.seed_bits),
        options=[_option(name, profile) for name in profile.options],
    )


def _option(name: str, profile: Profile) -> ServedOption:
    option = profile.options[name]
    least, most = (None, None) if option.choices else option.range
    return ServedOption(
        name=name,
        description=option.description,
        type="choice" if option.choices else "number" if option.fractional else "integer",
        default=profile.option_values[name],
        min=least,
        max=most,
        choices=list(option.choices) or None,
    )


@router.get("/healthz", responses=problems(503))
async def get_health(request: Request, service: ServiceDep) -> Health:
    """Answers at once while the server runs, however busy its workers are.

    It gives 503 once a profile's binary or data has changed, since new chunks then fail.
    """
    for name, guard in request.app.state.guards.items():
        try:
            await in_thread(guard.check)
        except ProfileError:
            detail = f"The files of {name} have changed. Put them back, or start the server again."
            raise Problem(503, detail) from None
    stats = service.stats()
    return Health(
        status="ok",
        version=request.app.version,
        engine=service.engine.name,
        workers=stats.workers,
        busy=stats.busy,
        queued=stats.queued,
    )


@router.get("/metrics", response_class=PlainTextResponse)
def get_metrics(request: Request) -> Response:
    """Metrics in Prometheus's text format."""
    return Response(
        generate_latest(request.app.state.metrics.registry), media_type=CONTENT_TYPE_LATEST
    )
