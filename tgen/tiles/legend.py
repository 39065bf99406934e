"""What a world's blocks, layers and colours mean, as its profile declares them."""

from typing import Any, Literal, Self

from pydantic import BaseModel, Field

from tgen.generator import Profile
from tgen.neural import post
from tgen.profile.schema.layout_tables import LayerTable
from tgen.terrain.description import (
    Block,
    LayerDescription,
    describe_blocks,
    describe_categories,
    to_hex,
)
from tgen.terrain.layers import RAMP, Layer
from tgen.terrain.palette import Colour
from tgen.tiles.pictures import height_ramp
from tgen.tiles.previews import landmark_zoom


class Stop(BaseModel):
    value: float = Field(examples=[30])
    colour: str = Field(examples=["#7eb662"])


class LayerLegend(LayerDescription):
    ramp: list[Stop] | None = Field(description="The colours of numbers. Null for categories.")

    @classmethod
    def declared(cls, name: str, table: LayerTable) -> Self:
        (low, high), palette = table.range or Layer.range, table.palette
        stops = {low + (high - low) * n / (len(RAMP) - 1): each for n, each in enumerate(RAMP)}
        return cls(
            name=name,
            type=table.type,
            step=table.step,
            range=(low, high),
            categories=None if palette is None else describe_categories(palette),
            ramp=_stops(stops) if palette is None else None,
        )


class PreviewLegend(BaseModel):
    kind: Literal["preview", "samples"] = Field(
        description="What far tiles show where no chunk is stored."
    )
    layers: list[LayerLegend] = Field(description="The preview's. A tile's `layer` takes them too.")
    landmarks: list[str] = Field(description="Their names.", examples=[["tower", "village"]])
    landmark_zoom: int | None = Field(description="The farthest zoom that has landmarks.")

    @classmethod
    def of(cls, profile: Profile) -> Self:
        if (entry := profile.preview) is None:
            return cls(kind="samples", layers=[], landmarks=[], landmark_zoom=None)
        return cls(
            kind="preview",
            layers=[LayerLegend.declared(*each) for each in entry.layers.items()],
            landmarks=entry.landmark_names,
            landmark_zoom=landmark_zoom(profile),
        )


class Legend(BaseModel):
    sea_level: int | None = Field(
        description="z of the sea's highest water, in blocks. Null in a world with no sea."
    )
    blocks: tuple[Block, ...] = Field(description="An id that is not listed is ground.")
    layers: list[LayerLegend] = Field(description="What `layer` takes, beside the built-in ones.")
    entity_groups: list[str] = Field(description="Those that the profile declares.")
    height_ramp: list[Stop] = Field(description="The colours of the `height` and `ground` tiles.")

    @classmethod
    def of(cls, profile: Profile, **rest: Any) -> Self:
        """`rest` is the fields of a subclass."""
        layout = profile.spec.layout
        palette = layout.palette.coloured if layout.kind == "voxels" else layout.palette
        return cls(
            sea_level=layout.sea,
            blocks=describe_blocks(palette),
            layers=[LayerLegend.declared(*each) for each in layout.layers.items()],
            entity_groups=list(layout.entities),
            height_ramp=_stops(height_ramp(layout.sea)),
            **rest,
        )


class Strength(BaseModel):
    """Ask for `NAME:STRENGTH`, with at most two decimals."""

    min: float = post.WEAKEST
    max: float = post.STRONGEST
    default: float = post.USUAL
    step: float = Field(default=0.05, description="A good one for a slider.")


class PostLegend(BaseModel):
    name: str = Field(examples=["mountains"])
    description: str
    strength: Strength | None
    layers: list[LayerLegend] = Field(description="Those that it adds to a profile's.")

    @classmethod
    def of(cls, processor: post.PostProcessor) -> Self:
        return cls(
            name=processor.model_name,
            description=processor.description,
            strength=None if processor.strength is None else Strength(),
            layers=[
                LayerLegend.declared(name, LayerTable(at="0", type="u8", range=ends))
                for name, ends in processor.layers.items()
            ],
        )


def _stops(ramp: dict[Any, Colour]) -> list[Stop]:
    return [Stop(value=value, colour=to_hex(colour)) for value, colour in ramp.items()]
