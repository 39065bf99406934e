"""Finding the function for a guest address: translating, compiling and instantiating on demand."""

import functools
import hashlib
from collections.abc import Mapping
from typing import TYPE_CHECKING

import wasmtime

from tgen import limits
from tgen.emulator.engines.decoding import LONGEST
from tgen.emulator.engines.protocol import EngineError
from tgen.emulator.engines.wasm import state
from tgen.emulator.engines.wasm.runtime.compiler import Compiled, Source, compiled
from tgen.emulator.engines.wasm.runtime.memory import GuestMemory
from tgen.emulator.engines.wasm.span import Span
from tgen.emulator.engines.wasm.state import Dialect
from tgen.emulator.memory.regions import PAGE, Protection
from tgen.emulator.snapshot import Snapshot

if TYPE_CHECKING:
    from tgen.emulator.engines.wasm.translation.module import Translator

Extern = wasmtime.Func | wasmtime.Memory | wasmtime.Table | wasmtime.Global

_LEAF_BYTES = 4 * PAGE
_OPENED_AT_ONCE = 0x1_0000  # whole pages on any host
_I32 = wasmtime.GlobalType(wasmtime.ValType.i32(), False)


class NotExecutableError(Exception):
    def __init__(self, address: int) -> None:
        self.address = address


class Linker:
    """Code that the guest cannot change is known by the digest of its span, and so is shared with
    every machine that loads the same binary. Other code is known by its own bytes, and checks them.
    """

    def __init__(
        self,
        store: wasmtime.Store,
        externs: Mapping[str, Extern],
        memory: GuestMemory,
        dialect: Dialect,
        diversions: Mapping[int, int],
    ) -> None:
        self._store, self._externs, self._memory, self._dialect = store, externs, memory, dialect
        self._directory = memory.directory
        self._leaves = memory.state[state.LEAVES : state.LEAVES_END].view("<u4")
        self._diversions = diversions
        self._opened = 0
        self._open_leaf(0)  # stays empty, and serves every page that has no other
        self._pages: list[int] = []
        self._spans: list[Span] = []
        self._digests: dict[int, str] = {}
        self._linked: set[int] = set()
        self._volatile: list[int] = []
        self.instances: dict[Compiled, int] = {}
        """With the table index of the first function of each."""
        self.careful: set[int] = set()
        """Functions that have trapped. While there are any, each function is a module by itself."""

    def use(self, snapshot: Snapshot) -> None:
        self._dialect = self._dialect._replace(
            fs=snapshot.fs, gs=snapshot.gs, gate=snapshot.gate, layout=self._memory.layout
        )
        self._spans, self._digests = [], {}
        for region in (saved.region for saved in self._memory.image):
            if Protection.EXECUTE in region.protection:
                start, volatile = region.start, Protection.WRITE in region.protection
                last = self._spans[-1] if self._spans else None
                if last and (last.end, last.volatile) == (start, volatile):
                    start = self._spans.pop().start
                self._spans.append(self._span(start, region.end, volatile))
        self.unlink_all()

    def _span(self, start: int, end: int, volatile: bool) -> Span:
        return Span(start, self._memory.view(start, end - start).data, volatile)

    def unlink_all(self) -> None:
        self._directory[self._pages] = 0
        self._leaves[: (len(self._pages) + 1) * PAGE] = 0
        self._pages, self._linked, self._volatile = [], set(), []

    def unlink_volatile(self) -> None:
        self._leaves[self._volatile] = 0
        self._volatile = []

    def link(self, address: int, soft: bool) -> int:
        """The table index of the function at `address`."""
        span = self._span_at(address)
        code = self._compiled(
            span, address, self._dialect._replace(soft=soft, careful=address in self.careful)
        )
        first = self.instances.get(code) or self._instantiate(code)
        for index, entry in enumerate(code.entries, first):
            slot = self._slot(entry, soft)
            self._leaves[slot] = index
        if span.volatile:
            self._volatile.append(slot)
        elif not soft:
            self._linked.update(code.entries)
        return first

    def _span_at(self, address: int) -> Span:
        span = self._holder(address)
        if span.cuts_short(
            address, self._dialect.layout.bits
        ):  # the instruction lies across two spans
            self._holder(span.end)
            return self._span(address, address + LONGEST, volatile=True)
        return span

    def _holder(self, address: int) -> Span:
        for span in self._spans:
            if span.start <= address < span.end:
                return span
        raise NotExecutableError(address)

    def _compiled(self, span: Span, address: int, dialect: Dialect) -> Compiled:
        alone = span.volatile or bool(self.careful)

        @functools.cache
        def translator() -> "Translator":
            # Here, since a process that finds all its code compiled has no use for it.
            from tgen.emulator.engines.wasm.translation.module import Translator

            return Translator(span, dialect, self._memory.word_at, self._diversions)

        def make() -> Source:
            entries = [address] if alone else translator().with_callees(address, self._linked)
            try:
                return translator().module(entries), entries
            except RecursionError:
                raise EngineError(
                    f"The guest's loops at {address:#x} nest too deeply to translate. "
                    "Use --engine unicorn."
                ) from None

        if span.volatile:
            digest = translator().digest(address)
        elif (digest := self._digests.get(span.start, "")) == "":
            digest = self._digests[span.start] = hashlib.sha256(span.data).hexdigest()
        key = f"{address} {dialect} {alone} {self._diversions} {span.start} {digest}"
        return compiled(key, make, dialect.layout.size, on_disk=not span.volatile)

    def _instantiate(self, code: Compiled) -> int:
        if len(self.instances) >= limits.COMPILED_MODULES:
            raise EngineError(
                f"The guest needs more than {limits.COMPILED_MODULES:,} pieces of code compiled, "
                "as one does that keeps rewriting itself. Use --engine unicorn."
            )
        table = self._externs["table"]
        assert isinstance(table, wasmtime.Table)
        first = table.grow(self._store, len(code.entries), None)
        externs = {**self._externs, "first": wasmtime.Global(self._store, _I32, first)}
        wasmtime.Instance(self._store, code.module, [externs[name] for name in code.imports])
        self.instances[code] = first
        return first

    def _slot(self, address: int, soft: bool) -> int:
        page = self._memory.layout.linear(address) // PAGE * 2 + soft
        if not self._directory[page]:
            if (len(self._pages) + 2) * PAGE > len(self._leaves):
                self.unlink_all()
            self._pages.append(page)
            self._directory[page] = self._open_leaf(len(self._pages))
        return int(self._directory[page]) // 4 + address % PAGE

    def _open_leaf(self, number: int) -> int:
        if number * _LEAF_BYTES >= self._opened:
            self._memory.open(state.LEAVES + self._opened, _OPENED_AT_ONCE)
            self._opened += _OPENED_AT_ONCE
        return number * _LEAF_BYTES
