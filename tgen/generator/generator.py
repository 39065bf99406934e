"""A booted guest that makes chunks."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from functools import partial
from typing import Self, TypeVar

from tgen.emulator import EngineName, EngineRequest, FaultKind, GuestFault, Snapshot
from tgen.emulator.engines.protocol import CpuDependentError
from tgen.emulator.engines.screening import may_depend_on_cpu
from tgen.emulator.engines.table import can_run
from tgen.emulator.faults import CPU_FAULTS, bad_result
from tgen.emulator.guest import AnyGuest
from tgen.errors import InputError
from tgen.generator.layouts.reader import BoxSize, LayoutReader
from tgen.generator.loading import load_guest, new_machine, preview_libraries
from tgen.generator.preview import (
    cell_pieces,
    entry_of,
    landmark_pieces,
    read_landmarks,
    read_preview,
)
from tgen.generator.seed_marker import replace_marker
from tgen.generator.seed_proofs import check_marker, check_seed_steps
from tgen.generator.steps.runner import following
from tgen.profile.checks.meaning import unrun_start_up
from tgen.profile.expressions.tree import Number
from tgen.profile.hashed_files import ChangeGuard
from tgen.profile.profile import Profile
from tgen.profile.schema.outline import calls, steps_before_seed
from tgen.profile.schema.preview import PREVIEW_NAMES
from tgen.profile.schema.steps import Step
from tgen.profile.shims import Shims
from tgen.terrain.chunk import Chunk
from tgen.terrain.lattice import Lattice
from tgen.terrain.preview import Landmark, Preview, in_order, joined

T = TypeVar("T")
_ONLY_ONE_CPU = (
    " It was moved there from native, as it also uses an instruction in which CPUs differ. "
    'To take this CPU\'s terrain as a world of its own, put engine = "native" in the profile.'
)


class Generator:
    """One profile and one seed, booted once. Use it from one thread at a time.

    An engine that the profile pins replaces `engine`. `timeout` is the seconds for one chunk, by
    default the profile's. For debuggers, `prepare` sees the machine between loading and booting,
    `on_fault` sees it as a fault left it, and `after_step` is told of each step that has run.

    A guest that reaches a CPU-dependent instruction on `native` moves to an emulator, and `engine`
    changes, unless the profile pins `native` or `real_cpu` is set.
    """

    def __init__(
        self,
        profile: Profile,
        seed: int,
        *,
        engine: EngineRequest = "auto",
        timeout: float | None = None,
        prepare: Callable[[AnyGuest], object] | None = None,
        on_fault: Callable[[AnyGuest, GuestFault], object] | None = None,
        after_step: Callable[[Step], object] | None = None,
        real_cpu: bool = False,
    ) -> None:
        self.profile = profile
        self.seed = profile.normalize_seed(seed)
        self.engine = profile.engine_for(engine).name
        self.timeout = timeout or profile.timeout
        self._on_fault = on_fault
        self._left_native = False
        self._for_previews: Snapshot | None = None
        self._before_seed: tuple[Snapshot, dict[str, Number]] | None = None
        """The memory and the names that every seed's boot has in common."""
        # A debugger's watches see only what Unicorn runs.
        self._is_watched = prepare is not None
        self._data_files = ChangeGuard(profile.data)
        self._trial = partial(Generator, engine=self.engine, timeout=timeout)
        check_marker(profile, self.seed, self._trial)
        self._unproven = check_seed_steps(profile, self.seed, self._trial)
        self._shims = Shims(profile.spec, [file.path for file in profile.data])
        self.machine = new_machine(profile)
        try:
            if not real_cpu and profile.engine != "native":
                self.machine.keep_portable()
            self._load()
            self._runner.after_step = after_step
            if prepare:
                prepare(self.machine)
            self._loaded = self.machine.snapshot()
            self._portably(self._boot)
        except BaseException:
            self.close()
            raise

    def chunk(self, x: int, y: int) -> Chunk:
        """Restore the snapshot, call the generator and the getter, read the chunk."""
        self.profile.check(x, y)
        x, y = int(x), int(y)
        read = partial(self._layout.read, x, y, self._snapshot)
        return self._portably(partial(self._generate, x, y, read))

    def run_steps(self, x: int, y: int) -> tuple[Snapshot, Mapping[str, Number]]:
        """Generate and read nothing. Gives the memory from before the terrain, and the names."""
        names = self._portably(partial(self._generate, x, y, lambda: self._runner.names))
        return self._snapshot if self.profile.spec.generate else self._loaded, names

    def _generate(self, x: int, y: int, then: Callable[[], T]) -> T:
        self.machine.restore(self._snapshot, engine=self.engine)
        self._runner.names = self._booted_names | {"x": x, "y": y}
        self._layout.expect(x, y)
        with self._guarded(f"chunk ({x}, {y})", self.timeout):
            self._runner.run("generate", self.profile.spec.generate)
            return then()

    def _may_depend_on_cpu(self) -> bool:
        return may_depend_on_cpu(self._snapshot.memory)

    def _portably(self, work: Callable[[], T]) -> T:
        """Its result, which is the emulators' wherever the real CPU could give another."""
        try:
            return work()
        except CpuDependentError:
            self.engine, self._left_native = self._emulator, True
        except GuestFault as fault:
            if not (fault.refused and self._left_native):
                raise
            # Only the real CPU runs this one, and it may not need what moved the guest.
            self.engine, self._left_native = "native", False
            return self._portably(work)
        try:
            return work()
        except GuestFault as fault:
            self.engine, self._left_native = "native", False
            if fault.refused:
                fault.cause += _ONLY_ONE_CPU
                fault.report += f"\n{_ONLY_ONE_CPU.strip()}"
            raise

    def preview(
        self,
        x: int,
        y: int,
        step: int,
        columns: int,
        rows: int | None = None,
        *,
        landmarks: bool = False,
    ) -> Preview:
        """The land at every `step` blocks from block (x, y) on. `rows` defaults to `columns`."""
        lattice = Lattice(x, y, step, columns, columns if rows is None else rows)
        entry_of(self.profile)
        wanted = cell_pieces(self.profile, lattice)
        found = (
            self.landmarks(x, y, lattice.blocks.columns, lattice.blocks.rows) if landmarks else None
        )
        pieces = [self._portably(partial(self._preview, piece)) for piece in wanted]
        return replace(joined(lattice, pieces), landmarks=found)

    def _preview(self, piece: Lattice) -> Preview:
        entry = entry_of(self.profile)
        with self._previewing("preview", piece):
            self._runner.run("preview.generate", entry.generate)
            return read_preview(self._runner, entry, piece, self.profile.spec.layout)

    def landmarks(self, x: int, y: int, columns: int, rows: int) -> tuple[Landmark, ...]:
        """Those in `columns` × `rows` blocks from block (x, y) on, by y and then x."""
        table = entry_of(self.profile).landmarks

        def find(piece: Lattice) -> Sequence[Landmark]:
            assert table
            with self._previewing("landmarks", piece):
                self._runner.run("preview.landmarks.generate", table.generate)
                return read_landmarks(self._runner, table, piece)

        pieces = landmark_pieces(self.profile, Lattice(x, y, 1, columns, rows))
        return in_order([self._portably(partial(find, piece)) for piece in pieces])

    def _previewing(self, what: str, piece: Lattice) -> AbstractContextManager[None]:
        self.machine.restore(self._preview_snapshot(), engine=self.engine)
        given = dict(zip(PREVIEW_NAMES, piece, strict=True))
        self._runner.names = self._booted_names | given
        place = ", ".join(f"{name} {value}" for name, value in given.items())
        return self._guarded(f"{what} ({place})", self.timeout)

    def _preview_snapshot(self) -> Snapshot:
        """The preview's own libraries start apart from the boot, so that no chunk depends on it."""
        if self._preview_libraries and self._for_previews is None:
            self.machine.restore(self._snapshot)
            with self._booting():
                self._runner.loader.start(*self._preview_libraries)
            self._for_previews = self.machine.snapshot()
        return self._for_previews or self._snapshot

    def reseed(self, seed: int) -> None:
        """Become another seed's generator, by booting again from the first step that needs it."""
        seed = self.profile.normalize_seed(seed)
        if seed != self.seed or self._booted is None:
            check_marker(self.profile, seed, self._trial)
            self.seed = seed
            self._portably(partial(self._boot, steps_before_seed(self.profile.spec)))

    @property
    def _emulator(self) -> EngineName:
        return "wasm" if can_run("wasm", self.profile.bits) else "unicorn"

    def _load(self) -> None:
        spec = self.profile.spec
        self._runner = load_guest(self.machine, self.profile, self._shims)
        self._layout = LayoutReader(spec, self._runner)
        # Apart, so that the preview's loops do not move the world's.
        for of_preview in (False, True):
            self._runner.prepare(c for c in calls(spec) if c[0].startswith("preview") == of_preview)
        self._preview_libraries = preview_libraries(spec, self._runner.binaries)
        self._loaded_names = self._runner.names

    def _boot(self, shared: int = 0) -> None:
        """The first `shared` steps run once for all later boots, at the cost of a snapshot."""
        self._booted: Snapshot | None = None
        self._for_previews = None
        if self._layout.box_needs_boot:
            self._run_boot(0, box=self._run_boot(0))
        else:
            self._run_boot(shared)
        self._booted_names = self._runner.names
        self._booted = self.machine.snapshot()

    def _run_boot(self, shared: int, box: BoxSize | None = None) -> BoxSize | None:
        """Gives the size of the box, where the boot decides it."""
        spec = self.profile.spec
        snapshot, names = self._before_seed or (self._loaded, self._loaded_names)
        self.machine.restore(snapshot)
        self._runner.names = names | {"seed": self.seed}
        if self._shims.streams:
            self._shims.streams.seed = self.seed % 2**32
        with self._booting():
            if box:
                self._layout.make_box(box)
            if shared and not self._before_seed:
                self._runner.run("boot", spec.boot[:shared])
                self._before_seed = self.machine.snapshot(), dict(self._runner.names)
            if spec.dump and (marker := spec.dump.seed_marker) is not None:
                with following("dump.seed_marker"):
                    replaced = replace_marker(
                        self.machine, marker, self.seed, self.profile.seed_bits
                    )
                for name in self.machine.architecture.general:
                    value = int(self._runner.names[name])
                    self._runner.names[name] = replaced.get(value, value)
            self._runner.run("boot", spec.boot, skip=shared)
            self._layout.booted()
            if spec.bounds_need_boot:
                with following("world.bounds"):
                    self.profile = self.profile.with_bounds(spec.world.bounds_in(self._runner))
            size = self._layout.box_size() if self._layout.box_needs_boot else None
            if box and size != box:
                raise bad_result(
                    "world.bounds or layout.height changes once set_block has a box to fill. "
                    "They must not depend on its blocks, or on addresses."
                )
        return size

    def _booting(self) -> AbstractContextManager[None]:
        if self.engine != "unicorn" and not self._is_watched:
            # Start-up code asks which CPU it is on, and a dump's has run already.
            self.machine.prefer(self.engine if self.profile.dump else self._emulator)
        return self._guarded("boot", max(self.profile.boot_timeout, self.timeout))

    @property
    def _snapshot(self) -> Snapshot:
        if self._booted is None:
            raise InputError(f"The boot of seed {self.seed} failed. Call reseed with another.")
        return self._booted

    @contextmanager
    def _guarded(self, doing: str, seconds: float) -> Iterator[None]:
        """Limit the guest's time, and say in a fault's report what it was doing."""
        self._data_files.check()  # SQLite reads them as the guest runs
        try:
            with self.machine.time_limit(seconds):
                yield
        except GuestFault as fault:
            options = "".join(f", {name}={v}" for name, v in self.profile.option_values.items())
            title = f"Profile {self.profile.name}, seed {self.seed}{options}, {doing}"
            fault.report = "\n".join([title, fault.report, *self._advice(fault, doing)])
            if self._on_fault:
                self._on_fault(self.machine, fault)
            raise
        if self._unproven and doing != "boot":
            raise InputError(self._unproven)

    def _advice(self, fault: GuestFault, doing: str) -> Iterator[str]:
        """The profile's keys that may help, where the machine cannot know them."""
        if fault.kind == FaultKind.TIMEOUT:
            yield f"The profile's own limit is its {'boot_' * (doing == 'boot')}timeout."
        elif fault.kind in CPU_FAULTS or fault.kind == FaultKind.ABORT:
            yield from unrun_start_up(self.profile.spec, self.profile.read_images())

    @property
    def chunk_address(self) -> int | None:
        """Where the layout found the last chunk; None after a fault before that."""
        return self._layout.address

    @property
    def manager_address(self) -> int | None:
        """The result that a step saved as `manager`."""
        manager = self._runner.names.get("manager")
        return manager if isinstance(manager, int) else None

    @property
    def warnings(self) -> list[str]:
        """What the profile's `warn` checks and the machine have found so far."""
        return [*self._runner.warnings.values(), *self.machine.warnings]

    def close(self) -> None:
        self.machine.close()
        self._shims.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
