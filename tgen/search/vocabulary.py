"""What a condition may name in a profile's worlds, and where each is found."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from tgen.errors import InputError
from tgen.generator import Profile
from tgen.neural.post import PostProcessor
from tgen.profile.schema.layout import GridLayout
from tgen.search.measures import BLOCKS
from tgen.terrain.palette import Palette, Role

HEIGHTS = ("height", "ground", "water_depth")
BLOCK = "block"
"""The layer of each column's highest solid block."""
TILE, SOLID = "tile", "solid"
"""A level's layers."""
_MOST_LISTED = 80


@dataclass(frozen=True)
class Vocabulary:
    layers: dict[str, list[str] | None]
    """With the names of their categories, or None for numbers."""
    chunk_layers: frozenset[str]
    landmarks: frozenset[str]
    entities: frozenset[str]
    """Groups, and the names that their fields give to numbers."""
    blocks: list[str]
    """What `blocks` takes: all but air, or all of a level's tiles."""
    named: list[str]
    """The groups whose entities have a text `name`."""
    kinds: dict[str, set[str]]
    """By group: the names that the profile gives to its numbers or its tiles."""
    has_plants: bool

    @classmethod
    def of(cls, profile: Profile, post: PostProcessor | None = None) -> "Vocabulary":
        layout, preview = profile.spec.layout, profile.preview
        solid = Palette(tuple(kind for kind in layout.palette.kinds if kind.role >= Role.GROUND))
        in_chunks: dict[str, Palette | None] = {**dict.fromkeys(HEIGHTS), BLOCK: solid}
        if profile.level:
            in_chunks = {TILE: layout.palette, SOLID: None}
        in_chunks |= {name: table.palette for name, table in layout.layers.items()}
        in_chunks |= dict.fromkeys(post.layers if post else ())
        in_preview = (
            {name: each.palette for name, each in preview.layers.items()} if preview else {}
        )
        names = {
            group: {*table.tiles, *(n for f in table.fields.values() for n in f.names.values())}
            for group, table in layout.entities.items()
        }
        kinds = (each for each in layout.palette.kinds if profile.level or each.role != Role.AIR)
        fields = {name: group.fields.get("name") for name, group in layout.entities.items()}
        return cls(
            layers={
                name: None if palette is None else sorted({kind.name for kind in palette.kinds})
                for name, palette in (in_preview | in_chunks).items()
            },
            chunk_layers=frozenset({*in_chunks, BLOCKS}),
            landmarks=frozenset(preview.landmark_names if preview else ()),
            entities=frozenset(layout.entity_groups).union(*names.values()),
            blocks=sorted({kind.name for kind in kinds}),
            named=sorted(name for name, each in fields.items() if each and each.type == "text"),
            kinds=names,
            has_plants=not isinstance(layout, GridLayout),
        )

    @property
    def things(self) -> list[str]:
        """What `count` and `distance` take."""
        return sorted(self.landmarks | self.entities)

    def layer(self, typed: str) -> str:
        if find(typed, self.layers) is None and (test := self.category_test(typed)):
            raise InputError(f"{typed} is no layer. Test for it with {test}.")
        return spelled(typed, self.layers, "layer")

    def category_test(self, typed: str) -> str | None:
        """The test of columns that someone means who types only a category's name."""
        for layer, categories in self.layers.items():
            if category := find(typed, categories or ()):
                return f'{layer} == "{category}"'
        return None

    def category(self, layer: str, typed: str) -> str:
        is_block = layer == BLOCK
        remark = " For water, test water_depth > 0." if is_block else ""
        return spelled(
            typed, self.layers[layer] or (), "solid block" if is_block else layer, remark
        )


def spelled(typed: str, known: Collection[str], what: str, remark: str = "") -> str:
    """The known name that the user means."""
    if (name := find(typed, known)) is not None:
        return name
    advice = f"Use one of: {listing(known)}." if known else "This profile has none."
    raise InputError(f"There is no {what} {typed[:60]!r}. {advice}{remark}")


def plain_name(name: str) -> str:
    return name.strip().casefold().replace("_", " ")


def find(typed: str, known: Collection[str]) -> str | None:
    """In any case, and with spaces or underscores."""
    if typed in known:
        return typed
    return next((name for name in known if plain_name(name) == plain_name(typed)), None)


def listing(names: Iterable[str]) -> str:
    ordered = sorted(names)
    more = f" and {len(ordered) - _MOST_LISTED} more" if len(ordered) > _MOST_LISTED else ""
    return ", ".join(ordered[:_MOST_LISTED]) + more
