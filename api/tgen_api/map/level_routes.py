"""What the map page draws on a level."""

from fastapi import APIRouter, Request
from pydantic import BaseModel, Field

from tgen.generator import Profile
from tgen.profile.schema.options import Option, OptionValue
from tgen.terrain.markers import EXIT, Marker, markers_of
from tgen_api.dependencies import ProfileName, Seed, ServiceDep, source_of
from tgen_api.hangups import wait_for
from tgen_api.problems import Problem, problems

router = APIRouter(tags=["map"])


class LevelMarker(BaseModel):
    group: str = Field(examples=["exits"])
    label: str = Field(description="Empty for an area with no name.", examples=["to 2"])
    colour: str = Field(examples=["#4ade80"])
    at: tuple[float, float] = Field(description="In tiles: its middle, or an area's corner.")
    extent: tuple[float, float] | None = Field(description="An area's width and height.")
    is_exit: bool
    leads_to: dict[str, OptionValue] | None = Field(
        description="The options that an exit changes. Null if the profile has no such level."
    )


class LevelMarkers(BaseModel):
    markers: list[LevelMarker] = Field(description="Exits first, then the smaller groups.")


@router.get("/v1/map/level", responses=problems(404, 422, 500, 503, 504))
async def get_level_markers(
    request: Request, service: ServiceDep, profile: ProfileName = None, seed: Seed = None
) -> LevelMarkers:
    """A level's entities, named and placed for a map."""
    source = await source_of(request, profile, seed)
    if not (chosen := source.world.profile).level:
        raise Problem(422, f"{chosen.name} serves terrain, not levels. Use /v1/map/markers.")
    data = await wait_for(request, source.chunk, 0, 0)
    markers = await wait_for(request, service.backend.encoder.convert, data, markers_of)
    return LevelMarkers(
        markers=[
            LevelMarker(
                group=each.entity.group,
                label=each.label,
                colour=each.colour,
                at=each.anchor,
                extent=each.extent,
                is_exit=each.is_exit,
                leads_to=_leads_to(each, chosen),
            )
            for each in markers
        ]
    )


def _leads_to(marker: Marker, profile: Profile) -> dict[str, OptionValue] | None:
    """`to` gives the option that numbers the levels, and `to_NAME` any other."""
    assert profile.level
    if not marker.is_exit or not (own := profile.level.option_among(profile.options)):
        return None
    fields, changed = marker.entity.fields, {}
    for name, option in profile.options.items():
        if (key := EXIT if name == own else f"{EXIT}_{name}") in fields:
            if (value := _value_for(option, fields[key])) is None:
                return None
            changed[name] = value
    return changed


def _value_for(option: Option, number: object) -> OptionValue | None:
    if option.choices:
        return next((name for name, each in option.choices.items() if number in (name, each)), None)
    least, most = option.range
    return number if isinstance(number, int) and least <= number <= most else None
