"""The protocol of post-processors: what a chunk needs first, and how that is applied to it.

A post-processor only describes work. Its steps are values, so equal ones are done once, and
whoever runs them chooses the process and the device.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Protocol

from tgen.neural.arrays import Maps
from tgen.terrain.chunk import Chunk
from tgen.terrain.rings import Coordinates

if TYPE_CHECKING:  # It loads ONNX Runtime, which a raw world never needs.
    from tgen.neural.model import Model


@dataclass(frozen=True)
class Step:
    """Work whose result is a pure function of the raw world and of this value."""

    uses_model: ClassVar[bool] = True
    """If not, what it gathers is its result."""

    def needs(self) -> Sequence["Need"]:
        raise NotImplementedError

    def gather(self, parts: "Parts") -> Maps:
        """NumPy's part of the work."""
        raise NotImplementedError

    def infer(self, model: "Model", batch: Sequence[Maps]) -> list[Maps]:
        """The device's part, for what this step and others of its `kind` gathered."""
        raise NotImplementedError

    @property
    def kind(self) -> object:
        """Steps of one kind, whose maps have one shape, can share a batch."""
        return type(self)


Need = Coordinates | Step
"""What the processor read from the raw chunk at a place, or a step's result."""
Parts = Mapping[Need, Any]


class Processor(Protocol):
    @property
    def read(self) -> Callable[[Chunk], object]:
        """A plain function that keeps what a raw chunk's neighbours need to know of it."""

    def needs(self, x: int, y: int) -> Sequence[Need]: ...

    def apply(self, chunk: Chunk, parts: Parts, model: "Model") -> Chunk: ...


def run_step(step: Step, parts: Parts, model: "Model") -> Maps:
    gathered = step.gather(parts)
    return step.infer(model, [gathered])[0] if step.uses_model else gathered


class InProcess:
    """Runs a processor here and now, and keeps every part. For checks and benchmarks."""

    def __init__(
        self, processor: Processor, model: "Model", raw_chunk: Callable[[int, int], Chunk]
    ) -> None:
        self._processor, self._model, self._raw_chunk = processor, model, raw_chunk
        self.kept: dict[Need, Any] = {}

    def chunk(self, x: int, y: int) -> Chunk:
        parts = self.parts(self._processor.needs(x, y))
        return self._processor.apply(self._raw_chunk(x, y), parts, self._model)

    def parts(self, needs: Sequence[Need]) -> Parts:
        for need in needs:
            if need in self.kept:
                continue
            if isinstance(need, Step):
                self.kept[need] = run_step(need, self.parts(need.needs()), self._model)
            else:
                self.kept[need] = self._processor.read(self._raw_chunk(*need))
        return {need: self.kept[need] for need in needs}
