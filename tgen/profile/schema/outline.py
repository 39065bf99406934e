"""A profile's steps, expressions and locations, each with the key that an error calls it by."""

from collections.abc import Iterator

from tgen.profile.expressions.tree import Expression
from tgen.profile.schema.spec import Spec
from tgen.profile.schema.steps import Call, Initializers, Sample, Start, Step


def steps(spec: Spec) -> Iterator[tuple[str, Step]]:
    return ((key, step) for key, step, _ in _steps_after_saves(spec))


def calls(spec: Spec) -> Iterator[tuple[str, Call | Sample, bool]]:
    """Each with whether its function has the name of a value that an earlier step saved."""
    for key, step, saved in _steps_after_saves(spec):
        if isinstance(step, Call | Sample):
            yield key, step, step.callee in saved


def _steps_after_saves(spec: Spec) -> Iterator[tuple[str, Step, set[str]]]:
    """A section knows the boot's names and its own."""
    sections = {"boot": spec.boot, "generate": spec.generate}
    if spec.preview:
        sections["preview.generate"] = spec.preview.generate
    if spec.preview and spec.preview.landmarks:
        sections["preview.landmarks.generate"] = spec.preview.landmarks.generate
    booted = set[str]()
    for section, listed in sections.items():
        saved = booted if section == "boot" else booted.copy()
        for number, step in enumerate(listed, 1):
            for key, inner in steps_before(step):
                yield f"{section}[{number}].{key}", inner, saved
            yield f"{section}[{number}]", step, saved
            if name := getattr(step, "save", None):
                saved.add(name)


def steps_before(step: Step) -> Iterator[tuple[str, Step]]:
    listed = step.before if isinstance(step, Call | Sample) else ()
    return ((f"before[{number}]", each) for number, each in enumerate(listed, 1))


def expressions_of(step: Step) -> Iterator[tuple[str, Expression]]:
    yield from ((key, value) for key, value in step if isinstance(value, Expression))
    if isinstance(step, Call | Sample):
        yield from ((f"args[{number}]", each) for number, each in enumerate(step.args, 1))
        yield from ((f"registers.{name}", each) for name, each in step.registers.items())
    if isinstance(step, Sample):
        yield from (("size", size) for size in step.sizes)


def steps_before_seed(spec: Spec) -> int:
    """How many of the boot's steps do the same for every seed."""
    if spec.shims.msvc_streams or (spec.dump and spec.dump.seed_marker is not None):
        return 0  # the guest can read the seed at any time
    for number, step in enumerate(spec.boot):
        parts = (step, *(inner for _, inner in steps_before(step)))
        if any("seed" in each.names for part in parts for _, each in expressions_of(part)):
            return number
    return len(spec.boot)


def expressions(spec: Spec) -> Iterator[tuple[str, Expression]]:
    for shim, places in spec.replace.items():
        yield from ((f"replace.{shim}", at) for at in places if isinstance(at, Expression))
    for step_key, step in steps(spec):
        yield from ((f"{step_key}.{key}", each) for key, each in expressions_of(step))
    if spec.bounds_need_boot:
        yield from (("world.bounds", each) for each in spec.world.formulas)
    yield from spec.layout.boot_expressions()
    yield from spec.layout.chunk_expressions()
    yield from ((key, each) for key, each, *_ in spec.layout.record_formulas())
    if spec.preview:
        yield from spec.preview.expressions()
        if spec.preview.landmarks:
            yield from spec.preview.landmarks.expressions("preview.landmarks")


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
    for key, expression in expressions(spec):
        for node in expression.walk():
            if node.kind in ("call", "address") and node.operands[0].location is not None:
                yield key, node.operands[0].location
    for key, call, is_saved in calls(spec):
        if not isinstance(call.callee, Expression) and not is_saved:
            yield f"{key}.{'call' if isinstance(call, Call) else 'sample'}", call.callee
    for key, step in steps(spec):
        if isinstance(step, Start) and step.start is not True:
            yield f"{key}.start", step.start
        elif isinstance(step, Initializers):
            for name in ("initializers", "skip"):
                yield from ((f"{key}.{name}", at) for at in getattr(step, name))
