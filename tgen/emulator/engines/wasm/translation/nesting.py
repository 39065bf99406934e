"""Rebuilding a graph of blocks as WebAssembly's nested blocks and loops.

Each strongly connected part becomes a loop, and its inside is arranged in the same way. One with
several ways in first gets a single head, which chooses among them by the variable `label`.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from tgen.emulator.engines.wasm.code import Code, let
from tgen.emulator.engines.wasm.translation.blocks import Block


class Loop(NamedTuple):
    head: Block
    rest: list["Block | Loop"]


def arrange(head: Block, blocks: list[Block]) -> list[Block | Loop]:
    """Order the blocks that follow `head`, so that only a jump to a loop's head goes back."""
    items: list[Block | Loop] = []
    sources: dict[Block, list[Block]] = {block: [] for block in blocks}
    for block in (head, *blocks):
        for successor in block.successors:
            if successor in sources:
                sources[successor].append(block)
    for part in _connected_parts(head, set(blocks)):
        if len(part) == 1 and part[0] not in part[0].successors:
            items.append(part[0])
            continue
        inside = set(part)
        entries = [each for each in part if not inside.issuperset(sources[each])]
        first = entries[0]
        if len(entries) > 1:
            first = _join_entries(entries, part, sources, items)
        items.append(Loop(first, arrange(first, [each for each in part if each is not first])))
    return items


def _join_entries(
    entries: list[Block],
    part: list[Block],
    sources: dict[Block, list[Block]],
    before: list[Block | Loop],
) -> Block:
    """Gives the new head. New blocks are added to `part`, or to what comes `before` it."""
    inside, head = set(part), entries[0]
    for label, entry in enumerate(entries[1:], 1):
        head = Block(head.address, [Code(let("taken", f"(eq label {label})"))], [entry, head])
        part.append(head)
    for label, entry in enumerate(entries):
        from_outside, from_inside = (
            Block(entry.address, [Code(let("label", label))], [head]) for _ in range(2)
        )
        before.append(from_outside)
        if not label:
            part.append(from_inside)
        for source in sources[entry]:
            way = from_outside if source not in inside else entry if label else from_inside
            source.successors = [way if each is entry else each for each in source.successors]
    return head


def _connected_parts(head: Block, blocks: set[Block]) -> list[list[Block]]:
    """Gabow's path-based search. No part leads to an earlier one."""
    parts: list[list[Block]] = []
    open_blocks: list[Block] = []
    starts: list[int] = []
    position: dict[Block, int] = {}
    path = [(head, iter(head.successors))]
    while path:
        for block in path[-1][1]:
            if block not in blocks:
                continue
            if block not in position:
                position[block] = len(open_blocks)
                starts.append(len(open_blocks))
                open_blocks.append(block)
                path.append((block, iter(block.successors)))
                break
            while starts[-1] > position[block]:
                starts.pop()
        else:
            block = path.pop()[0]
            if path and starts[-1] == position[block]:
                parts.append(open_blocks[starts.pop() :])
                del open_blocks[position[block] :]
                blocks.difference_update(parts[-1])
    return parts[::-1]


def in_order(items: list[Block | Loop]) -> Iterator[Block]:
    for item in items:
        if isinstance(item, Loop):
            yield item.head
            yield from in_order(item.rest)
        else:
            yield item


class Writer:
    """`body` gives the text of a block, and is told whether that is the head of a loop."""

    def __init__(self, blocks: list[Block], body: Callable[[Block, bool], str]) -> None:
        self._labels = {block: f"$b{index}" for index, block in enumerate(blocks)}
        self._body = body
        self.lines: list[str] = []

    def write(self, items: list[Block | Loop], *, is_loop: bool = False) -> set[Block]:
        """Gives the blocks outside to which these jump."""
        heads = [item.head if isinstance(item, Loop) else item for item in items]
        first_source: dict[Block, int] = {}
        openings: list[int] = []  # the line before each item
        nests: list[tuple[int, int]] = []  # the items that each outermost `block` spans
        for index, item in enumerate(items):
            if index and (start := first_source.pop(heads[index], None)) is not None:
                while nests and nests[-1][1] > start:  # they may not overlap
                    start = min(start, nests.pop()[0])
                nests.append((start, index))
                opening = f"block {self._labels[heads[index]]} "
                self.lines[openings[start]] = opening + self.lines[openings[start]]
                self.lines.append("end")
            openings.append(len(self.lines))
            self.lines.append("")
            if isinstance(item, Loop):
                self.lines.append(f"loop {self._labels[item.head]}")
                targets = self.write([item.head, *item.rest], is_loop=True)
                self.lines.append("end")
            else:
                self.lines.append(self._body(item, is_loop and not index))
                targets = self._leave(item, heads[index + 1] if index + 1 < len(heads) else None)
            for target in targets:
                first_source.setdefault(target, index)
        return first_source.keys() - heads[:1]

    def _leave(self, block: Block, following: Block | None) -> set[Block]:
        if not block.successors:
            return set()
        *branch, last = block.successors
        test = "local.get $taken"
        if branch == [following] and not block.compares_floats:
            branch, last, test = [last], branch[0], f"{test} i32.eqz"
        if branch:
            self.lines.append(f"{test} br_if {self._labels[branch[0]]}")
        if last is not following:
            self.lines.append(f"br {self._labels[last]}")
            branch.append(last)
        return set(branch)
