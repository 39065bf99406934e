"""The mistakes that show only when a profile's keys are read together, or against its binary."""

from collections.abc import Iterator, Sequence

from tgen.emulator.pe import Image
from tgen.errors import InputError
from tgen.generator.expressions import WIDTHS, Expression, suggest
from tgen.generator.options import choose
from tgen.generator.reading import blame
from tgen.generator.schema import Call, Initializers, Spec, Step, Value
from tgen.generator.shims import Shims

_MOST_SUGGESTIONS = 10  # each one searches every import
_KEEP_SIGN = ("+", "-", "*", "^", "negate")

Names = dict[str, bool]
"""Whether each name that an expression may use holds a float."""


def check_meaning(spec: Spec) -> None:
    """Follow the saved names through the steps, as a run would."""
    names = {"seed": False} | {name: option.fractional for name, option in spec.options.items()}
    known = Shims(spec).by_name
    for shim, places in spec.replace.items():
        with blame(f"replace.{shim}"):
            if shim not in known:
                advice = suggest(shim, known) if known else "Name it in [stubs] or add [shims]."
                raise InputError(f"no shim has this name. {advice}")
            for place in places:
                if isinstance(place, Expression):
                    _check_expression(place, {})
    _check_steps("boot", spec.boot, names)
    for key, expression in spec.layout.boot_expressions():
        with blame(key):
            _check_expression(expression, names)
    names |= {"x": False, "y": False}
    _check_steps("generate", spec.generate, names)
    for key, expression in spec.layout.chunk_expressions():
        with blame(key):
            _check_expression(expression, names)
    for number, answer in enumerate(spec.known_answer, 1):
        if not spec.world.contains(answer.x, answer.y):
            raise InputError(f"known_answer[{number}]: the chunk lies outside world.bounds.")
        with blame(f"known_answer[{number}].seed"):
            spec.world.normalize_seed(answer.seed)
        with blame(f"known_answer[{number}].options"):
            choose(spec.options, answer.options, spec.name)
    for key, step in _steps(spec):
        if (name := getattr(step, "save", None)) in spec.options:
            raise InputError(f"{key}.save: '{name}' is an option. Choose another name.")


def _steps(spec: Spec) -> Iterator[tuple[str, Step]]:
    for section, steps in (("boot", spec.boot), ("generate", spec.generate)):
        yield from ((f"{section}[{number}]", step) for number, step in enumerate(steps, 1))


def widened_seeds(spec: Spec) -> Iterator[str]:
    """A warning for each `i64(seed)`, unless the profile says how wide its seed is."""
    if "seed_bits" in spec.world.model_fields_set:
        return
    for step_key, step in _steps(spec):
        for key, value in _entries(step):
            if isinstance(value, Expression) and _widens_seed(value):
                yield (
                    f"{step_key}.{key}: the seed has 32 bits, so i64() passes -1 as 4294967295, "
                    "which is another world. Set world.seed_bits to 64, or to 32 if you mean that."
                )


def _widens_seed(expression: Expression, *, inside: bool = False) -> bool:
    inside = expression.kind == "i64" or (inside and expression.kind in _KEEP_SIGN)
    return any(
        (inside and operand.name == "seed") or _widens_seed(operand, inside=inside)
        for operand in expression.operands
    )


def _check_steps(section: str, steps: Sequence[Step], names: Names) -> None:
    for number, step in enumerate(steps, 1):
        for key, value in _entries(step):
            if isinstance(value, Expression):
                with blame(f"{section}[{number}].{key}"):
                    _check_expression(value, names, may_be_float=isinstance(step, Value))
        if isinstance(step, Value):
            names[step.save] = step.value.is_fractional(names)
        elif isinstance(step, Call) and step.save:
            names[step.save] = step.returns in ("f32", "f64")


def _entries(step: Step) -> Iterator[tuple[str, object]]:
    for key, value in step:
        if isinstance(value, tuple):
            yield from ((f"{key}[{number}]", item) for number, item in enumerate(value, 1))
        else:
            yield key, value


def _check_expression(expression: Expression, names: Names, *, may_be_float: bool = False) -> None:
    fractional = expression.is_fractional(names)
    if expression.kind in WIDTHS or may_be_float:
        return
    if fractional:
        raise InputError("this is not a whole number. Pass a float as f32(...) or f64(...).")
    if expression.overflows_32_bits():
        raise InputError("this does not fit in 32 bits. Pass a wider number as i64(...).")


def check_locations(spec: Spec, image: Image) -> None:
    """Every address lies in the binary, and every name is one of its exports."""
    exports = [name for name in image.exports if isinstance(name, str)]
    start, end = image.preferred_base, image.preferred_base + image.size
    for key, location in _locations(spec):
        if isinstance(location, int) and not start <= location < end:
            raise InputError(
                f"{key}: {location:#x} lies outside {image.name}, which spans {start:#x} to "
                f"{end:#x}. Give an address at the preferred base, not a file offset."
            )
        if isinstance(location, str) and location not in image.exports:
            # A decorated name holds the plain one: _f@8, ?f@@YAHH@Z.
            near = [name for name in exports if location in name] or exports
            advice = suggest(location, near) if near else "It exports no names, so give an address."
            raise InputError(f"{key}: {image.name} does not export '{location}'. {advice}")


def idle_stubs(spec: Spec, image: Image) -> Iterator[str]:
    """A warning for each stub that nothing will call, which is usually a misspelling."""
    imports = {
        each.symbol if isinstance(each.symbol, str) else _ordinal(each.dll, each.symbol)
        for each in image.imports
    }
    idle = []
    for name in spec.stubs:
        library, is_ordinal, number = name.rpartition("#")
        if not (
            (_ordinal(library, number) if is_ordinal else name) in imports or name in spec.replace
        ):
            idle.append(name)
    for place, name in enumerate(idle):
        advice = f" {suggest(name, imports)}" if place < _MOST_SUGGESTIONS else ""
        yield f"stubs.{name}: {image.name} does not import it.{advice}"


def _ordinal(library: str, number: object) -> str:
    return f"{library.lower().removesuffix('.dll')}#{number}"


def _locations(spec: Spec) -> Iterator[tuple[str, int | str]]:
    for number, patch in enumerate(spec.patch, 1):
        yield f"patch[{number}].at", patch.at
    for shim, places in spec.replace.items():
        yield from ((f"replace.{shim}", at) for at in places if not isinstance(at, Expression))
    if streams := spec.shims.msvc_streams:
        yield "shims.msvc_streams.assign_string", streams.assign_string
    for section, steps in (("boot", spec.boot), ("generate", spec.generate)):
        for number, step in enumerate(steps, 1):
            if isinstance(step, Call):
                yield f"{section}[{number}].call", step.call
            elif isinstance(step, Initializers):
                for key in ("initializers", "skip"):
                    yield from ((f"{section}[{number}].{key}", at) for at in getattr(step, key))
