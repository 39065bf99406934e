"""What can be told of a layout before anything runs."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from tgen.emulator.cpu.conventions import WINDOWS_32
from tgen.errors import InputError
from tgen.limits import MIB
from tgen.profile.expressions.tree import Expression, ExpressionError, Number
from tgen.profile.reading import blame
from tgen.profile.schema.layout import Array, VoxelLayout
from tgen.profile.schema.spec import Spec
from tgen.profile.shapes import axes_of, span_of
from tgen.terrain.palette import Role


def check_layout(spec: Spec, image_bytes: int) -> None:
    """An array lies in the heap, the stack or an image, the largest of which is `image_bytes`."""
    is_by_name = isinstance(spec.layout, VoxelLayout) and spec.layout.named_blocks
    if bool(is_by_name) != bool(spec.capture.block_names):
        raise InputError(
            "layout.named_blocks and capture.block_names go together, in a profile with a [dump]. "
            "Give both, or list layout.blocks by id."
        )
    room = max(spec.memory.heap_mib * MIB, spec.memory.stack_mib * MIB, image_bytes)
    for array in spec.layout.arrays():
        given = [stride for _, stride in array.strides if stride]
        if not all(map(_is_constant, given)):
            continue  # known only when it is read, and checked then
        with blame(f"{array.key}.strides" if given else array.key):
            span = span_of(
                axes_of(array, lambda stride: int(stride.evaluate(_Blind()))), array.itemsize
            )
            if span > room:
                advice = "Strides count elements. If they are right, raise" if given else "Raise"
                raise InputError(
                    f"one chunk would spread over {span:,} bytes, which leaves the guest's memory "
                    f"of {room:,}. {advice} memory.heap_mib."
                )
        if not (spec.generate or spec.bounds_need_boot):
            _check_world_fits(spec, array, span, room)
    if isinstance(spec.layout, VoxelLayout) and spec.layout.set_block:
        _check_box(spec, spec.layout)
    elif not spec.generate:
        _check_chunks_differ(spec)


def missing_air(spec: Spec) -> Iterator[str]:
    """A warning for a box with no air, which would show as one flat slab."""
    if isinstance(spec.layout, VoxelLayout) and not spec.layout.palette.first(Role.AIR):
        yield (
            "layout.blocks: no block has the role air, so the whole box is solid. "
            'Add one, such as 0 = { name = "air", role = "air" }.'
        )


def _is_constant(expression: Expression) -> bool:
    is_arithmetic = expression.kind in ("number", "negate") or not expression.kind.isidentifier()
    return is_arithmetic and all(map(_is_constant, expression.operands))


def _check_chunks_differ(spec: Spec) -> None:
    x0, y0, x1, y1 = spec.bounds_for({})
    at = spec.layout.at
    if at and (x0, y0) != (x1, y1) and not at.names & {"x", "y"}:
        raise InputError(
            "generate: this is missing, and layout.at uses neither x nor y, so every chunk would "
            "be the same. Add a [[generate]] step, or cut the boot's world up with x and y."
        )


def _check_world_fits(spec: Spec, array: Array, span: int, room: int) -> None:
    x0, y0, x1, y1 = spec.bounds_for({})
    with suppress(ExpressionError):
        corners = [int(array.at.evaluate(_Blind(x, y))) for x in (x0, x1) for y in (y0, y1)]
        if (spread := max(corners) - min(corners) + span) > room:
            raise InputError(
                f"world.bounds: {array.key}.at would spread these chunks over {spread:,} bytes, "
                f"which leaves the guest's memory of {room:,}. Give the bounds of the world that "
                "the boot makes, in chunks."
            )


def _check_box(spec: Spec, layout: VoxelLayout) -> None:
    is_whole = not (spec.generate or spec.bounds_need_boot)
    with blame("layout.set_block"):
        layout.check_box(spec.bounds_for({}) if is_whole else (0, 0, 0, 0), spec.memory.heap_mib)
    if not spec.generate and layout.set_block and layout.set_block.coordinates == "chunk":
        raise InputError(
            'layout.set_block.coordinates: the boot makes the whole world, so use "world".'
        )


class _Blind:
    """A scope that knows only x and y. All else is 0, which keeps the distances between chunks."""

    abi = WINDOWS_32

    def __init__(self, x: int = 0, y: int = 0) -> None:
        self.names: dict[str, Number] = defaultdict(int, x=x, y=y)

    def apply(self, function: str, *operands: Any) -> int:
        return 0
