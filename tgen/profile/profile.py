"""A profile joined to the files that it names."""

import hashlib
import json
import logging
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from tgen.emulator import EngineChoice, EngineError, EngineName, EngineRequest, choose_engine
from tgen.emulator.dump_machine import choose_thread
from tgen.emulator.dumped.process import DumpModule
from tgen.emulator.images.pe import Image, read_image
from tgen.emulator.windows.dll_names import stem
from tgen.errors import InputError, OutsideWorldError
from tgen.profile.checks.layout import check_layout, missing_air
from tgen.profile.checks.meaning import (
    check_each_location,
    check_locations,
    check_meaning,
    idle_stubs,
    widened_seeds,
)
from tgen.profile.data_files import (
    files_of_folders,
    folders_that_matter,
    guest_names,
    with_files_listed,
)
from tgen.profile.dump_file import DumpFile, dump_path, find_dump, only_seed, with_block_names
from tgen.profile.expressions.tree import Number
from tgen.profile.extending import Build, builtin_profiles, read_builds
from tgen.profile.hashed_files import HashedFile, accepts, find_file, game_folder, hashes
from tgen.profile.locations import Binaries
from tgen.profile.reading import ProfileError, blame
from tgen.profile.schema.bounds import written
from tgen.profile.schema.options import Option, OptionValue, choose
from tgen.profile.schema.seeds import DEFAULT_SEED, whole_number
from tgen.profile.schema.spec import PreviewEntry, Spec
from tgen.terrain.areas import Rect

BEHAVIOUR = (1, "5ee80b03d87cd78943db9c10832b88e97bab5f2e36bbfc860e2ff13b51855dfc")
"""The version of what the C runtime, the shims, the steps and the layouts do to a chunk.

It is in every fingerprint, so raising the number orphans every store. Do that only if a chunk that
could be made before now comes out otherwise. The text is fixed: released keys hashed it.
"""

_NO_BEARING = {
    "format",
    "name",
    "description",
    "timeout",
    "boot_timeout",
    "known_answer",
    "extends",
}
_NO_BEARING |= {
    "binary",
    "library",
    "data",
    "dump",
    "capture",
    "world",
    "options",
    "preview",
    "export",
}
"""The keys that change no chunk, or that the fingerprint takes in another form."""

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Profile:
    """How to get chunks out of one guest. It holds paths and hashes, so it pickles small."""

    source: str
    """What `load_profile` takes to load it again: a built-in name or an absolute path."""
    fingerprint: str
    """Changes with anything but the seed that could change a chunk, the options included."""
    spec: Spec = field(repr=False, compare=False)
    binary: HashedFile = field(repr=False)
    """Or the dump."""
    data: tuple[HashedFile, ...] = field(repr=False)
    warnings: tuple[str, ...] = field(repr=False)
    libraries: tuple[HashedFile, ...] = field(default=(), repr=False)
    option_values: Mapping[str, OptionValue] = field(default_factory=dict, hash=False)
    """Of every option, defaults included. `source` alone gives the defaults."""
    toml_files: tuple[Path, ...] = field(default=(), repr=False, compare=False)
    """Those that were read for it: of every build, and all that they extend."""
    _without_options: str = field(default="", repr=False)
    """The hash of all else that is in the fingerprint, but a dump."""
    dump_folder: Path = field(default=Path(), repr=False, compare=False)

    @property
    def dump(self) -> DumpFile | None:
        return self.binary if isinstance(self.binary, DumpFile) else None

    @property
    def bits(self) -> int:
        """The guest's width."""
        return self.dump.bits if self.dump else 32

    @cached_property
    def only_seed(self) -> int | None:
        """That of a dump whose profile cannot set another."""
        return only_seed(self.spec, self.dump.record) if self.dump else None

    @property
    def name(self) -> str:
        return self.spec.name

    @property
    def description(self) -> str:
        return self.spec.description

    @property
    def engine(self) -> EngineName | None:
        return self.spec.engine

    @property
    def timeout(self) -> float:
        return self.spec.timeout

    @property
    def boot_timeout(self) -> float:
        return self.spec.boot_timeout

    @property
    def chunk_size(self) -> int:
        return self.spec.layout.size

    @cached_property
    def bounds(self) -> tuple[int, int, int, int]:
        """x0, y0, x1, y1, inclusive."""
        return self.spec.bounds_for(self.option_values)

    @property
    def home(self) -> tuple[int, int]:
        x0, y0, x1, y1 = self.bounds
        return self.spec.world.home or ((x0 + x1 + 1) // 2, (y0 + y1 + 1) // 2)

    @property
    def files(self) -> tuple[HashedFile, ...]:
        """Every file that the guest is made of or may read."""
        return (self.binary, *self.libraries, *self.data)

    def read_images(self) -> list[Image]:
        """The binary, then the libraries. A dump has none."""
        files = () if self.dump else (self.binary, *self.libraries)
        return [read_image(each.read(), each.path.name) for each in files]

    @property
    def preview(self) -> PreviewEntry | None:
        """What the profile says of its preview, if it has one."""
        return self.spec.preview

    @cached_property
    def preview_fingerprint(self) -> str | None:
        """As `fingerprint`, for previews. A build with the same terrain may preview otherwise."""
        if self.preview is None:
            return None
        entry = _meaning(self.spec, include={"preview"})["preview"]
        return _hash(
            [self.fingerprint, self.dump.world if self.dump else self.binary.sha256, entry]
        )

    @property
    def seed_bits(self) -> int:
        return self.spec.world.seed_bits

    @property
    def default_seed(self) -> int:
        return DEFAULT_SEED if self.only_seed is None else self.only_seed

    def normalize_seed(self, seed: int) -> int:
        """The one spelling of a seed: unsigned if it has 32 bits, and signed if 64."""
        seed = self.spec.world.normalize_seed(seed)
        if self.only_seed not in (None, seed):
            raise InputError(
                f"The dump of {self.name} is the world of seed {self.only_seed} alone. If the game "
                f"ran with seed {seed}, say so in dump.seed. For other seeds, the profile needs a "
                "step that uses `seed`, or dump.seed_marker."
            )
        return seed

    @property
    def options(self) -> Mapping[str, Option]:
        return self.spec.options

    @property
    def option_numbers(self) -> dict[str, Number]:
        """What each option is in expressions."""
        return {name: self.options[name].number(v) for name, v in self.option_values.items()}

    def with_options(self, values: Mapping[str, object]) -> "Profile":
        """This profile with some options changed. A value may be a number, or text as typed."""
        chosen = choose(self.options, {**self.option_values, **values}, self.name)
        if chosen == self.option_values:
            return self
        self.spec.bounds_for(chosen)  # refuses values that leave no world
        changed = replace(self, option_values=chosen)
        if (table := self.spec.dump) and self.dump:
            if dump_path(self.dump_folder, table.path, chosen).absolute() == self.dump.path:
                return changed.with_dump(self.dump)
            return changed.with_dump(find_dump(self.source, self.dump_folder, table.path, chosen))
        return replace(changed, fingerprint=_hash([self._without_options, changed.option_numbers]))

    def with_dump(self, dump: DumpFile) -> "Profile":
        worlds = self.spec.dump.same_terrain if self.spec.dump else ()
        world = worlds[0] if dump.world in worlds else dump.world
        fingerprint = _hash([self._without_options, world, self.option_numbers])
        spec = with_block_names(self.spec, dump)
        return replace(self, spec=spec, binary=dump, fingerprint=fingerprint)

    def engine_for(self, requested: EngineRequest) -> EngineChoice:
        """A pin is part of the fingerprint, so it wins over whatever is requested."""
        if self.engine is None:
            return choose_engine(requested, self.bits)
        try:
            name = choose_engine(self.engine, self.bits).name
        except EngineError as error:
            raise EngineError(
                f"The profile {self.name} pins the {self.engine} engine, so --engine cannot help. "
                f"{choose_engine().reason} Remove `engine` from the profile, for another world."
            ) from error
        ignored = "" if requested in ("auto", name) else f", so --engine {requested} does not apply"
        return EngineChoice(name, f"the profile pins it{ignored}")

    def check(self, x: int, y: int) -> None:
        if (whole_number("x", x), whole_number("y", y)) not in Rect(*self.bounds):
            x0, y0, x1, y1 = self.bounds
            raise OutsideWorldError(
                f"Chunk ({x}, {y}) lies outside the world of {self.name}. "
                f"Use x from {x0} to {x1} and y from {y0} to {y1}."
            )


def matching_specs(binary: bytes) -> list[Spec]:
    """The built-in profiles that were written for exactly this binary."""
    sha256, md5 = hashes(binary)

    def matches(build: Build) -> bool:
        if (wanted := build.spec.binary) is None:
            return False
        if wanted.sha256 or wanted.md5:
            return accepts(wanted, sha256, md5)
        is_included = wanted.folder == "profile"
        return is_included and HashedFile.of(build.file.parent / wanted.path).sha256 == sha256

    return [each.spec for name in builtin_profiles() for each in read_builds(name) if matches(each)]


def matching_profiles(binary: bytes) -> list[str]:
    return [spec.name for spec in matching_specs(binary)]


def load_profile(
    name_or_path: str | os.PathLike[str],
    game: str | os.PathLike[str] | None = None,
    *,
    steps_only: bool = False,
) -> Profile:
    """Load a built-in profile, a TOML file, or a folder that has one file for each build.

    `game` is the folder of the user's own files. Nothing of the binary runs. With `steps_only`,
    the profile needs no layout, and any that it has is set aside.
    """
    is_builtin = isinstance(name_or_path, str) and name_or_path in builtin_profiles()
    builds = read_builds(name_or_path, steps_only=steps_only)
    if build := dump_build(builds):
        assert build.spec.dump
        source = str(name_or_path if is_builtin else build.file.absolute())
        folder, values = dump_folder(build, game), choose(build.spec.options, {}, build.spec.name)
        return profile_of_dump(
            source, build, folder, find_dump(source, folder, build.spec.dump.path, values), values
        )
    for build in builds:
        with blame(build.file):
            check_meaning(build.spec)
    build, spec, (binary, *others) = _choose_build(builds, game_folder(game))
    file = build.file
    libraries, data = others[: len(spec.library)], others[len(spec.library) :]
    with blame(file):
        images = _checked_images(spec, binary, libraries)
        check_locations(spec, images)
        check_layout(spec, max(image.size for image in images))
    warnings = (*_unknown_data(spec, data), *idle_stubs(spec, images), *widened_seeds(spec))
    warnings += (*missing_air(spec),)
    for warning in warnings:
        log.warning(warning)
    # A guest may list a data folder, so all of its names count.
    names = folders_that_matter(spec, images) if spec is build.spec else guest_names(spec)
    fingerprint = _fingerprint(spec, binary, libraries, data, names)
    return Profile(
        source=str(name_or_path if is_builtin else file.absolute()),
        fingerprint=fingerprint,
        spec=spec,
        binary=binary,
        libraries=tuple(libraries),
        data=tuple(data),
        warnings=warnings,
        toml_files=tuple(path.absolute() for each in builds for path, _ in each.files),
        _without_options=fingerprint,
    ).with_options({})


def dump_build(builds: list[Build]) -> Build | None:
    """The one that has a `[dump]`, which has no hash to tell it from others."""
    if len(builds) > 1 and any(each.spec.dump for each in builds):
        raise ProfileError(f"{builds[0].file.parent} holds several profiles. Give one file.")
    return builds[0] if builds[0].spec.dump else None


def dump_folder(build: Build, game: str | os.PathLike[str] | None) -> Path:
    table = build.spec.dump
    assert table
    return (game_folder(game) if table.folder == "game" else build.folder_of(table.path)).absolute()


def profile_of_dump(
    source: str, build: Build, folder: Path, dump: DumpFile, values: Mapping[str, OptionValue]
) -> Profile:
    spec, opened = build.spec, dump.open()
    assert spec.dump
    with blame(build.file):
        check_meaning(spec, dump.abi)
        check_each_location(
            spec, Binaries([DumpModule(opened, m) for m in opened.contents.modules])
        )
        check_layout(spec, max(each.size for each in opened.contents.segments))
        only_seed(spec, dump.record)
        with blame("dump.thread"):
            choose_thread(opened, spec.dump.thread)
    warnings = (*idle_stubs(spec, []), *widened_seeds(spec))
    warnings += (*missing_air(with_block_names(spec, dump)),)
    for warning in warnings:
        log.warning(warning)
    own = spec.dump.model_dump(include={"thread", "seed_marker"}, exclude_defaults=True)
    return Profile(
        source=source,
        fingerprint="",
        spec=spec,
        binary=dump,
        data=(),
        warnings=warnings,
        option_values=values,
        toml_files=tuple(path.absolute() for path, _ in build.files),
        _without_options=_hash(
            [*BEHAVIOUR, _edges(spec), _meaning(spec, exclude=_NO_BEARING), own]
        ),
        dump_folder=folder,
    ).with_dump(dump)


def _checked_images(spec: Spec, binary: HashedFile, libraries: Sequence[HashedFile]) -> list[Image]:
    with blame("binary.path"):
        images = [read_image(binary.read(), binary.path.name)]
    for number, (wanted, file) in enumerate(zip(spec.library, libraries, strict=True), 1):
        with blame(f"library[{number}]"):
            name = file.path.name
            if not accepts(wanted, file.sha256, file.md5):
                raise InputError(
                    f"{name} is another build than the profile names, so none of it was run. "
                    f"Its SHA-256 is {file.sha256} and its MD5 is {file.md5}."
                )
            if any(stem(name) == stem(each.name) for each in images):
                raise InputError(f"the profile already has a binary named {name}. Keep one.")
            images.append(read_image(file.read(), name))
            if not images[-1].is_dll:
                raise InputError(f"{name} is a program, not a DLL. Make it the [binary].")
    return images


def _choose_build(builds: list[Build], game: Path) -> tuple[Build, Spec, list[HashedFile]]:
    """The one profile whose hashes the binary has, with that binary, its libraries and its data."""
    found = [(build, *_find_files(build, game)) for build in builds]
    fitting = [
        (build, spec, files)
        for build, spec, files in found
        if build.spec.binary and accepts(build.spec.binary, files[0].sha256, files[0].md5)
    ]
    if len(fitting) > 1:
        folder, names = builds[0].file.parent, ", ".join(build.file.name for build, *_ in fitting)
        raise ProfileError(f"{folder} holds several profiles ({names}). Give one file.")
    if not fitting:
        binary = found[0][2][0]
        known = "".join(
            f"\n  {build.spec.description or build.spec.name} ({build.file.name}): "
            + ", ".join(
                f"binary.{kind} {digest}"
                for kind in ("sha256", "md5")
                if (digest := getattr(build.spec.binary, kind))
            )
            for build in builds
        )
        raise ProfileError(
            f"{binary.path} is an unknown build, so none of it was run. Its SHA-256 is "
            f"{binary.sha256} and its MD5 is {binary.md5}. The known builds:{known}\n"
            "Use an unmodified copy of one of those, or write a profile for yours."
        )
    return fitting[0]


def _find_files(build: Build, game: Path) -> tuple[Spec, list[HashedFile]]:
    """The spec that comes back lists a data folder's files one by one."""
    spec = build.spec
    assert spec.binary
    with blame(build.file):
        in_game = spec.binary.folder == "game"
        folders = files_of_folders(spec, lambda path: game if in_game else build.folder_of(path))
    wanted = {"binary.path": (spec.binary.folder, spec.binary.path)}
    for number, library in enumerate(spec.library, 1):
        wanted[f"library[{number}].path"] = (library.folder or spec.binary.folder, library.path)
    for number, data in enumerate(spec.data, 1):
        if data.path not in folders:
            wanted[f"data[{number}].path"] = (spec.binary.folder, data.path)
    paths = {
        key: find_file(game if folder == "game" else build.folder_of(path), path)
        for key, (folder, path) in wanted.items()
    }
    missing = {key: wanted[key] for key, path in paths.items() if path is None}
    if of_game := [path for folder, path in missing.values() if folder == "game"]:
        state = "lacks" if os.path.isdir(game) else "is not a folder, so it lacks"
        raise ProfileError(
            f"The profile {spec.name} needs your own copy of its files, and {game} {state} "
            f"{', '.join(of_game)}. "
            "Copy them there, or name their folder with --game or TGEN_GAME."
        )
    if missing:
        problems = (
            f"{build.file}: {key}: there is no file {build.folder_of(path) / path}."
            for key, (_, path) in missing.items()
        )
        raise ProfileError("\n".join(problems) + " A path is relative to the profile.")
    found = [path for key, path in paths.items() if not key.startswith("data")]
    for number, data in enumerate(spec.data, 1):
        is_folder = data.path in folders
        found += folders[data.path].values() if is_folder else [paths[f"data[{number}].path"]]
    return with_files_listed(spec, folders), [HashedFile.of(path) for path in found if path]


def _unknown_data(spec: Spec, files: Sequence[HashedFile]) -> tuple[str, ...]:
    return tuple(
        f"{file.path.name} is not a version that {spec.name} knows (MD5 {file.md5}), "
        "so the terrain may differ."
        for known, file in zip(spec.data, files, strict=True)
        if (known.sha256 or known.md5)
        and file.sha256 not in known.sha256
        and file.md5 not in known.md5
    )


def _fingerprint(
    spec: Spec,
    binary: HashedFile,
    libraries: Sequence[HashedFile],
    data: Sequence[HashedFile],
    names: list[list[str]],
) -> str:
    meaning = _meaning(spec, exclude=_NO_BEARING)
    if libraries:
        meaning["library"] = [(file.path.name.lower(), file.sha256) for file in libraries]
    if names:
        meaning["data"] = names
    files = [(file.path.name.lower(), file.sha256) for file in data]
    builds = spec.binary.same_terrain if spec.binary else ()
    build = builds[0] if binary.sha256 in builds else binary.sha256
    return _hash([*BEHAVIOUR, build, files, _edges(spec), meaning])


def _edges(spec: Spec) -> list[int | str]:
    return [written(each) for each in spec.world.bounds]


def _meaning(spec: Spec, **which: Any) -> dict[str, Any]:
    """Defaults are left out, so that a key added in a later version keeps stores valid."""

    def tidy(table: dict[str, Any]) -> dict[str, Any]:
        is_default = spec.binary and table.get("returns") == "u32"  # as wide as a pointer
        return {key: value for key, value in table.items() if key != "returns" or not is_default}

    text = json.dumps(spec.model_dump(mode="json", exclude_defaults=True, **which))
    meaning: dict[str, Any] = json.loads(text, object_hook=tidy)
    return meaning | spec.world.model_dump(exclude_defaults=True, include={"seed_bits"})


def _hash(parts: Sequence[object]) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()
