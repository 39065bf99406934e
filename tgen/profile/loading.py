"""Finding and checking the files that a profile names."""

import logging
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from tgen.emulator.dump_machine import choose_thread
from tgen.emulator.dumped.process import DumpModule
from tgen.emulator.images.pe import Image, read_image
from tgen.emulator.windows.dll_names import stem
from tgen.errors import InputError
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
from tgen.profile.dump_file import DumpFile, find_dump, only_seed, with_block_names
from tgen.profile.extending import Build, builtin_profiles, read_builds
from tgen.profile.fingerprint import fingerprint_of_dump_steps, fingerprint_of_files
from tgen.profile.hashed_files import HashedFile, accepts, find_file, game_folder, hashes
from tgen.profile.locations import Binaries
from tgen.profile.profile import Profile
from tgen.profile.reading import ProfileError, blame
from tgen.profile.schema.options import OptionValue, choose
from tgen.profile.schema.spec import Spec

log = logging.getLogger(__name__)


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
    fingerprint = fingerprint_of_files(spec, binary, libraries, data, names)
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
    return Profile(
        source=source,
        fingerprint="",
        spec=spec,
        binary=dump,
        data=(),
        warnings=warnings,
        option_values=values,
        toml_files=tuple(path.absolute() for path, _ in build.files),
        _without_options=fingerprint_of_dump_steps(spec),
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
