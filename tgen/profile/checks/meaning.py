"""The mistakes that show only when a profile's keys are read together, or against its binary."""

import re
from collections.abc import Iterator, Sequence

from tgen.emulator.cpu.conventions import WINDOWS_32, Abi
from tgen.emulator.images.pe import Image
from tgen.emulator.windows.dll_names import stem
from tgen.emulator.windows.loader import PeModule
from tgen.errors import InputError
from tgen.profile.expressions.parser import parse
from tgen.profile.expressions.tree import Expression, suggest
from tgen.profile.locations import Binaries, has_finder
from tgen.profile.reading import blame
from tgen.profile.schema.layout_tables import RecordFormulas
from tgen.profile.schema.outline import expressions, expressions_of, locations, steps, steps_before
from tgen.profile.schema.preview import PREVIEW_NAMES
from tgen.profile.schema.spec import PreviewEntry, Spec
from tgen.profile.schema.steps import (
    Call,
    Initializers,
    Sample,
    Start,
    Step,
    Value,
    check_sample_size,
)
from tgen.profile.shims import Shims
from tgen.terrain.areas import Rect

_MOST_SUGGESTIONS = 10  # each one searches every import
_KEEP_SIGN = ("+", "-", "*", "^", "|", "negate", "invert", "if")

Names = dict[str, bool]
"""Whether each name that an expression may use holds a float."""


def check_meaning(spec: Spec, abi: Abi = WINDOWS_32) -> None:
    """Follow the saved names through the steps, as a run would."""
    names = {"seed": False} | {name: option.fractional for name, option in spec.options.items()}
    bits = abi.architecture.bits
    if spec.dump:
        names = dict.fromkeys(abi.architecture.registers._fields[:-1], False) | names
        names = dict.fromkeys(abi.architecture.xmm, True) | names
    at_breakpoint = {name: each for name, each in names.items() if name != "seed"}
    known = Shims(spec).by_name
    for shim, places in spec.replace.items():
        with blame(f"replace.{shim}"):
            if shim not in known:
                advice = suggest(shim, known) if known else "Name it in [stubs] or add [shims]."
                raise InputError(f"no shim has this name. {advice}")
            for place in places:
                if isinstance(place, Expression):
                    place.check_argument({}, bits)
    for name in spec.layout.callbacks:
        if name in spec.options:
            raise InputError(
                f"options.{name}: that names the layout's callback. Rename the option."
            )
        names[name] = False
    _check_steps("boot", spec.boot, names, bits)
    for expression in spec.world.formulas:
        with blame("world.bounds"):
            expression.check_argument(names, bits)
    for key, expression in spec.layout.boot_expressions():
        with blame(key):
            expression.check_argument(names, bits)
    if spec.preview:
        _check_preview(spec.preview, names, bits)
    names |= {"x": False, "y": False}
    _check_steps("generate", spec.generate, names, bits)
    counters = dict.fromkeys(spec.layout.counters, False)
    for name in sorted(counters.keys() & names.keys()):
        raise InputError(f"layout: '{name}' counts its sections. Give the saved one another name.")
    for key, expression in spec.layout.chunk_expressions():
        with blame(key):
            expression.check_argument(names | counters if key == "layout.at" else names, bits)
    for key, expression in spec.capture.expressions():
        with blame(key):
            expression.check_argument(at_breakpoint | {"i": False}, bits)
    _check_record_formulas(spec.layout.record_formulas(), names, bits)
    for number, answer in enumerate(spec.known_answer, 1):
        with blame(f"known_answer[{number}].seed"):
            spec.world.normalize_seed(answer.seed)
        with blame(f"known_answer[{number}].options"):
            bounds = spec.bounds_for(answer.options)
        if (answer.x, answer.y) not in Rect(*bounds):
            raise InputError(f"known_answer[{number}]: the chunk lies outside world.bounds.")
    for key, step in steps(spec):
        if isinstance(step, Call | Sample):
            with blame(key):
                step.check_registers(abi)
        if spec.dump and isinstance(step, Start | Initializers):
            raise InputError(f"{key}: the game in a dump has started already. Remove this step.")
        if isinstance(step, Start) and not key.startswith("boot"):
            raise InputError(f"{key}.start: start-up code runs once. Move this to [[boot]].")
        if (name := getattr(step, "save", "")) in spec.options:
            raise InputError(f"{key}.save: '{name}' is an option. Choose another name.")


def _check_record_formulas(formulas: RecordFormulas, names: Names, bits: int) -> None:
    for key, expression, fields, may_be_float in formulas:
        with blame(key):
            check = expression.is_fractional if may_be_float else expression.check_argument
            check(names | fields, bits)


def _check_preview(entry: PreviewEntry, booted: Names, bits: int) -> None:
    if taken := sorted(booted.keys() & set(PREVIEW_NAMES)):
        raise InputError(
            f"preview: its steps are given the name '{taken[0]}', which an option or the boot "
            "already has. Rename that one."
        )
    parts = [("preview", entry.generate, entry.expressions())]
    if table := entry.landmarks:
        parts.append(("preview.landmarks", table.generate, table.expressions("preview.landmarks")))
    for section, listed, formulas in parts:
        names = booted | dict.fromkeys(PREVIEW_NAMES, False)
        _check_steps(f"{section}.generate", listed, names, bits)
        for key, expression in formulas:
            with blame(key):
                expression.check_argument(names, bits)
        is_cells = section == "preview"
        tables = {f"preview.layers.{n}": each for n, each in entry.layers.items()}
        for key, each in tables.items() if is_cells else ():
            _check_record_formulas(each.record_formulas(key), names, bits)
        if table and not is_cells:
            _check_record_formulas(table.record_formulas(section), names, bits)


def widened_seeds(spec: Spec) -> Iterator[str]:
    """A warning for each `i64(seed)`, unless the profile says how wide its seed is."""
    if "seed_bits" in spec.world.model_fields_set:
        return
    for key, expression in expressions(spec):
        if _widens_seed(expression):
            yield (
                f"{key}: the seed has 32 bits, so i64() passes -1 as 4294967295, "
                "which is another world. Set world.seed_bits to 64, or to 32 if you mean that."
            )


def _widens_seed(expression: Expression, *, inside: bool = False) -> bool:
    inside = expression.kind == "i64" or (inside and expression.kind in _KEEP_SIGN)
    return any(
        (inside and operand.name == "seed") or _widens_seed(operand, inside=inside)
        for operand in expression.operands
    )


def _check_steps(section: str, listed: Sequence[Step], names: Names, bits: int) -> None:
    for number, step in enumerate(listed, 1):
        inner = (
            (f"{place}.{key}", expression)
            for place, each in steps_before(step)
            for key, expression in expressions_of(each)
        )
        for key, expression in (*inner, *expressions_of(step)):
            with blame(f"{section}[{number}].{key}"):
                known = _names_for(step, key, expression, names)
                if isinstance(step, Value) or key == "until":
                    expression.is_fractional(known, bits)
                else:
                    expression.check_argument(known, bits)
                if key == "repeat" and expression.number < 0:
                    raise InputError(f"it is {expression.number}. Give a count from 0 up.")
        if isinstance(step, Sample) and all(size.kind == "number" for size in step.sizes):
            with blame(f"{section}[{number}].size"):
                check_sample_size([int(size.number) for size in step.sizes])
        if isinstance(step, Value):
            names[step.save] = step.value.is_fractional(names, bits)
        elif isinstance(step, Call | Sample) and step.save:
            names[step.save] = isinstance(step, Call) and step.returns in ("f32", "f64")


def _names_for(step: Step, key: str, expression: Expression, names: Names) -> Names:
    """Inside its loop, a step also knows its counters, and a call its own last result."""
    if key in ("size", "repeat") or not isinstance(step, Call | Sample) or not step.counters:
        return names
    for name in expression.names.intersection(step.counters, [*names, step.save]):
        raise InputError(f"'{name}' counts this step's calls. Give the saved one another name.")
    known = names | dict.fromkeys(step.counters, False)
    if isinstance(step, Call) and step.save:
        known[step.save] = names.get(step.save, False) or step.returns in ("f32", "f64")
    return known


def check_locations(spec: Spec, images: Sequence[Image]) -> None:
    """Every address lies in its binary, and every name is one of its exports."""
    check_each_location(spec, Binaries.unloaded(images))
    runs = [key for key, step in steps(spec) if isinstance(step, Start) and step.start is not True]
    if runs and (images[0].is_dll or not images[0].entry_offset):
        raise InputError(
            f"{runs[0]}.start: {images[0].name} is no program that could run to a location. "
            "Write start = true."
        )
    if runs[1:]:
        raise InputError(f"{runs[1]}.start: a program starts only once. Keep one such step.")


def check_each_location(spec: Spec, binaries: Binaries) -> None:
    for key, location in locations(spec):
        with blame(key):
            _check_location(binaries, location)


def _check_location(binaries: Binaries, location: int | str) -> None:
    if has_finder(location):
        parse(location)  # the search itself needs the guest's memory
        return
    try:
        binaries.locate(location)
    except InputError:
        if re.search(r"[\[(]", str(location)):
            parse(location)  # it was meant as an expression, so that mistake is the one to name
        raise


def unrun_start_up(spec: Spec, images: Sequence[Image]) -> Iterator[str]:
    """A warning for each binary whose start-up code the profile neither runs nor stands in for."""
    if not images:
        return
    binaries = Binaries.unloaded(images)
    starts = [step.start for step in spec.boot if isinstance(step, Start)]
    called = [at for key, at in locations(spec) if key.endswith(".call")]
    tables = [step.initializers[0] for step in spec.boot if isinstance(step, Initializers)]
    imported = {stem(each.dll) for image in images for each in image.imports}
    used = binaries.reached_by(place for _, place in locations(spec))
    for module in (each for each in binaries.modules if isinstance(each, PeModule)):
        if module not in used and stem(module.name) not in imported:
            continue  # LoadLibrary starts it
        is_dll = module.image.is_dll
        entry_is_run = (
            any(is_dll or start is not True for start in starts)
            or any(binaries.owner(table) is module for table in tables)
            or any(
                binaries.owner(at) is module and binaries.locate(at) == module.entry
                for at in called
                if not has_finder(at)
            )
        )
        missed = ["TLS callbacks"] if module.image.tls_callbacks and not starts else []
        missed += ["an entry point"] if module.entry and not entry_is_run else []
        if missed:
            step = "start = true" if is_dll else "start = the location of its main function"
            yield (
                f"{module.name} has {' and '.join(missed)} that the profile never runs, so its "
                f"variables or its x87 precision may be unset. Begin [[boot]] with {step}."
            )


def idle_stubs(spec: Spec, images: Sequence[Image]) -> Iterator[str]:
    """A warning for each stub that nothing will call, which is usually a misspelling."""
    imports = {
        each.symbol if isinstance(each.symbol, str) else _ordinal(each.dll, each.symbol)
        for image in images
        for each in (*image.imports, *image.delay_imports)
    }
    idle = []
    for name in spec.stubs:
        library, is_ordinal, number = name.rpartition("#")
        if not (
            (_ordinal(library, number) if is_ordinal else name) in imports or name in spec.replace
        ):
            idle.append(name)
    if idle and "GetProcAddress" in imports:  # which is given a name that the binary holds
        contents = [bytes(each.content) for image in images for each in image.sections]
        idle = [name for name in idle if not any(f"{name}\0".encode() in c for c in contents)]
    for place, name in enumerate(idle):
        advice = f" {suggest(name, imports)}" if place < _MOST_SUGGESTIONS else ""
        problem = f"{images[0].name} does not import it" if images else "[replace] does not name it"
        yield f"stubs.{name}: {problem}.{advice * bool(images)}"


def _ordinal(library: str, number: object) -> str:
    return f"{library.lower().removesuffix('.dll')}#{number}"
