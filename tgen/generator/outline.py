"""A profile's steps, expressions and locations, each with the key that an error calls it by."""

from collections.abc import Iterator

from tgen.generator.expressions import Expression
from tgen.generator.schema import Call, Initializers, Spec, Start, Step


def steps(spec: Spec) -> Iterator[tuple[str, Step]]:
    sections = {"boot": spec.boot, "generate": spec.generate}
    if spec.preview:
        sections["preview.generate"] = spec.preview.generate
    if spec.preview and spec.preview.landmarks:
        sections["preview.landmarks.generate"] = spec.preview.landmarks.generate
    for section, listed in sections.items():
        yield from ((f"{section}[{number}]", step) for number, step in enumerate(listed, 1))


def entries(step: Step) -> Iterator[tuple[str, object]]:
    for key, value in step:
        if isinstance(value, tuple):
            yield from ((f"{key}[{number}]", item) for number, item in enumerate(value, 1))
        else:
            yield key, value


def locations(spec: Spec) -> Iterator[tuple[str, int | str]]:
    for number, patch in enumerate(spec.patch, 1):
        yield f"patch[{number}].at", patch.at
    for shim, places in spec.replace.items():
        yield from ((f"replace.{shim}", at) for at in places if not isinstance(at, Expression))
    if streams := spec.shims.msvc_streams:
        yield "shims.msvc_streams.assign_string", streams.assign_string
    for name, callback in spec.layout.callbacks.items():
        if callback.replaces is not None:
            yield f"layout.{name}.replaces", callback.replaces
    for key, step in steps(spec):
        if isinstance(step, Call):
            yield f"{key}.call", step.call
        elif isinstance(step, Start) and step.start is not True:
            yield f"{key}.start", step.start
        elif isinstance(step, Initializers):
            for name in ("initializers", "skip"):
                yield from ((f"{key}.{name}", at) for at in getattr(step, name))
