"""What game engines ask of a heightmap: its size, its scale and the order of its rows."""

from dataclasses import dataclass
from typing import Any

from tgen.errors import InputError, LimitError

LEVELS = 65_536


@dataclass(frozen=True)
class Scale:
    """z = value × step + offset. Steps are powers of two, so that heights come back exactly."""

    step: float
    offset: float


class Target:
    """A heightmap for no engine in particular. The others change what they must."""

    extensions: tuple[str, ...] = (".r16", ".raw", ".png")
    south_first = False

    def size(self, width: int, height: int) -> tuple[int, int]:
        """The smallest size that the engine takes and that holds this one."""
        return width, height

    def check_spacing(self, spacing: int) -> None:
        """Refuse so many blocks from one pixel to the next, if the engine cannot take them."""

    def scale(self, lowest: int, highest: int) -> Scale:
        return Scale(_step(highest - lowest, LEVELS - 1), lowest)

    def settings(self, width: int, height: int, scale: Scale, spacing: int) -> dict[str, Any]:
        """What to enter in the engine's import dialog, for a block to be a metre.

        `spacing` is the blocks from one pixel to the next.
        """
        return {}


class Unity(Target):
    extensions = (".raw", ".r16")
    south_first = True
    _SIDES = tuple(2**n + 1 for n in range(5, 13))

    def size(self, width: int, height: int) -> tuple[int, int]:
        _check_side("Unity", width, height, self._SIDES[-1])
        side = next(side for side in self._SIDES if side >= max(width, height))
        return side, side

    def settings(self, width: int, height: int, scale: Scale, spacing: int) -> dict[str, Any]:
        return {
            "depth": 16,
            "resolution": width,
            "byte_order": "Windows",
            "flip_vertically": False,
            "terrain_size": [
                (width - 1) * spacing,
                (LEVELS - 1) * scale.step,
                (height - 1) * spacing,
            ],
            "position_y": scale.offset,
        }


class Unreal(Target):
    # A landscape is at most 32 × 32 components, each of one or four square sections.
    _MOST_COMPONENTS = 32
    _SECTIONS = ((63, 1), (63, 2), (127, 2))
    _STEP_AT_SCALE_100 = 1 / 128

    def size(self, width: int, height: int) -> tuple[int, int]:
        section, across = self._layout(width, height)
        quads = section * across
        width, height = (max(-(-(side - 1) // quads), 1) * quads + 1 for side in (width, height))
        return width, height

    def scale(self, lowest: int, highest: int) -> Scale:
        step = max(_step(max(highest, -lowest), LEVELS // 2 - 1), self._STEP_AT_SCALE_100)
        return Scale(step, -LEVELS // 2 * step)

    def settings(self, width: int, height: int, scale: Scale, spacing: int) -> dict[str, Any]:
        section, across = self._layout(width, height)
        return {
            "scale": [100 * spacing, 100 * spacing, 100 * scale.step / self._STEP_AT_SCALE_100],
            "section_size": section,
            "sections_per_component": across**2,
            "components": [(side - 1) // (section * across) for side in (width, height)],
        }

    def _layout(self, width: int, height: int) -> tuple[int, int]:
        """Quads across a section, and sections across a component."""
        sides = {pair: self._MOST_COMPONENTS * pair[0] * pair[1] + 1 for pair in self._SECTIONS}
        _check_side("Unreal", width, height, max(sides.values()))
        return next(pair for pair, side in sides.items() if side >= max(width, height))


class Godot(Target):
    """The Terrain3D add-on. Godot reads a 16-bit PNG at 8 bits."""

    extensions = (".r16", ".raw")
    _MOST_SIDE, _MOST_SPACING = 16_384, 100

    def size(self, width: int, height: int) -> tuple[int, int]:
        _check_side("Godot's Terrain3D", width, height, self._MOST_SIDE)
        return width, height

    def check_spacing(self, spacing: int) -> None:
        if spacing > self._MOST_SPACING:
            raise LimitError(
                f"--scale is {spacing:,}, and the limit for the vertex spacing in Godot's "
                f"Terrain3D is {self._MOST_SPACING}. Lower --scale."
            )

    def settings(self, width: int, height: int, scale: Scale, spacing: int) -> dict[str, Any]:
        highest = scale.offset + (LEVELS - 1) * scale.step
        settings = {"r16_size": [width, height], "r16_range": [scale.offset, highest]}
        return settings if spacing == 1 else settings | {"vertex_spacing": spacing}


_TARGETS = {None: Target(), "unity": Unity(), "unreal": Unreal(), "godot": Godot()}


def find_target(name: str | None, extension: str) -> Target:
    if name not in _TARGETS:
        raise InputError(f"There are no heightmap sizes for {name!r}. Use unity, unreal or godot.")
    if extension not in _TARGETS[name].extensions:
        usual = " or ".join(_TARGETS[name].extensions)
        raise InputError(f"--for {name} cannot use a 16-bit {extension}. Name the file {usual}.")
    return _TARGETS[name]


def _step(span: int, levels: int) -> float:
    """The smallest power of two at which `span` blocks fit `levels` steps."""
    step = 2.0**-15
    while step * levels < span:
        step *= 2
    return step


def _check_side(engine: str, width: int, height: int, limit: int) -> None:
    if max(width, height) > limit:
        raise LimitError(
            f"The area is {width:,} × {height:,} pixels, and the limit for a terrain in {engine} "
            f"is {limit} a side. Raise --scale, or export it in parts."
        )
