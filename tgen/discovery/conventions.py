"""How a function seems to take its arguments, from what it reads before it writes it."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from capstone.x86_const import X86_OP_IMM, X86_OP_MEM, X86_OP_REG

from tgen.discovery.program import Program
from tgen.emulator.cpu.disassembler import disassembler

_MOST_BYTES = 4096
_CLEARS = re.compile(r"v?p?xor(p[sd])?|sub|sbb|v?pcmpeq.")
_OVERWRITES = re.compile(r"v?(cvt|sqrt|mov).*|set.*|pop|lea")
_ORDERS = {
    "sysv64": (("di", "si", "dx", "cx", "r8", "r9"), 8),
    "win64": (("cx", "dx", "r8", "r9"), 4),
}


class Signature(NamedTuple):
    convention: str
    """As a profile has it on 32 bits. 64-bit code has only its system's."""
    registers: list[str]
    stack_words: int


def instructions(program: Program, span: range) -> Iterator[Any]:
    """Capstone's, with their typed operands."""
    code, bits = program.scanner.read(span.start, len(span)), program.scanner.architecture.bits
    yield from disassembler(bits, detail=True).disasm(code, span.start)


def signature(program: Program, function: int) -> Signature:
    whole = program.spans[function][0]
    code, word = [*instructions(program, whole[:_MOST_BYTES])], program.scanner.word
    read, words = _read_first(code), _stack_words(code, word)
    floats = max((int(name[3:]) + 1 for name in read if re.fullmatch("xmm[0-7]", name)), default=0)
    if word == 8:
        name = "win64" if program.loaded.is_windows else "sysv64"
        order, most_floats = _ORDERS[name]
        count = max((order.index(each) + 1 for each in read & {*order}), default=0)
        used = [f"r{each.lstrip('r')}" for each in order[:count]]
        used += [f"xmm{n}" for n in range(min(floats, most_floats)) if f"xmm{n}" in read]
        return Signature(name, used, max(words - 4 * (name == "win64"), 0))
    ends = (each for each in instructions(program, whole) if each.mnemonic == "ret")
    popped = next((each.operands[0].imm // 4 if each.operands else 0 for each in ends), 0)
    general = [f"e{each}" for each in ("cx", "dx", "ax") if each in read]
    name = "stdcall" if popped else "cdecl"
    if general in (["ecx"], ["ecx", "edx"]) and (popped or not words):
        name = "thiscall" if general == ["ecx"] else "fastcall"
    vectors = [f"xmm{n}" for n in range(floats) if f"xmm{n}" in read]
    return Signature(name, [*general, *vectors], popped or words)


def _family(register: str) -> str:
    """One name for `al`, `eax` and `rax`."""
    if found := re.fullmatch(r"[er]?([abcd])[xlh]", register):
        return f"{found[1]}x"
    return re.sub(r"^[er](?=[sdb][ip])|(?<=[ip])l$|(?<=\d)[dwb]$", "", register).replace(
        "ymm", "xmm"
    )


def _read_first(code: list[Any]) -> set[str]:
    """Up to the first call, after which the registers for arguments hold nothing."""
    read, written = set[str](), set[str]()
    for each in code:
        reads, writes = ({_family(each.reg_name(r)) for r in ids} for ids in each.regs_access())
        named = [_family(each.reg_name(o.reg)) for o in each.operands if o.type == X86_OP_REG]
        if (each.mnemonic in ("push", "nop") and named) or each.mnemonic == "nop":
            continue  # Visual C++ pushes ecx to make room
        if _CLEARS.fullmatch(each.mnemonic) and len(named) > 1 and len({*named}) == 1:
            reads = set()
        elif _OVERWRITES.fullmatch(each.mnemonic) and named and named[0].startswith("xmm"):
            reads -= {named[0]} & writes - {*named[1:]}
        read |= reads - written
        written |= writes
        if each.mnemonic == "call":
            break
    return read


def _stack_words(code: list[Any], word: int) -> int:
    """The farthest word above the return address that it reaches."""
    depths: dict[str, int] = {"sp": 0}
    settled, farthest = None, 0
    for each in code:
        name, operands = each.mnemonic, each.operands
        for memory in (o.mem for o in operands if o.type == X86_OP_MEM and not o.mem.index):
            if (base := _family(each.reg_name(memory.base) or "")) in depths and name != "lea":
                farthest = max(farthest, (memory.disp - depths[base]) // word)
        named = [_family(each.reg_name(o.reg)) if o.type == X86_OP_REG else "" for o in operands]
        if "sp" not in depths:
            continue
        if name in ("push", "pop"):
            depths["sp"] += word if name == "push" else -word
        elif name in ("sub", "add") and named == ["sp", ""] and operands[1].type == X86_OP_IMM:
            depths["sp"] += operands[1].imm if name == "sub" else -operands[1].imm
        elif name == "mov" and named == ["bp", "sp"] and depths["sp"] == word:
            depths["bp"] = word
        elif named[:1] == ["sp"]:
            del depths["sp"]
        elif name == "ret" and settled is not None:
            depths["sp"] = settled
        elif name.startswith("j") and settled is None:
            settled = depths["sp"]
    return min(farthest, 64)


def main_of(program: Program) -> int | None:
    """On Linux the entry point hands it on. On Windows it is called with three arguments."""
    scanner, module = program.scanner, program.module
    if not program.loaded.is_windows:
        entry = module.base + scanner.number(module.base + 24) - module.preferred_base
        handed = (program.pointers.get(at, at) for at in program.used[entry])
        return next(reversed([each for each in handed if each in program.spans]), None)
    header = module.base + scanner.number(module.base + 0x3C, 4)
    if scanner.number(header + 22, 2) & 0x2000:  # a DLL
        return None
    level, found = {module.base + scanner.number(header + 40, 4)} & program.spans.keys(), []
    for _ in range(3):
        found += [callee for each in level for callee in _given_three(program, each)]
        if found:
            break
        level = {callee for each in level for callee in program.called[each]}
    return max(found, key=lambda each: len(_reach(program, each)), default=None)


def _given_three(program: Program, function: int) -> Iterator[int]:
    """The callees that are its alone, if it also fetches the arguments or leaves the process."""
    if len(program.called[function]) + len(program.imports[function]) < 6:
        return
    given = set[object]()
    for each in instructions(program, program.spans[function][0]):
        first = each.operands[0] if each.operands else None
        if each.mnemonic == "call" and first:
            target = first.imm if first.type == X86_OP_IMM else 0
            is_own = len(program.callers[target]) == 1 and not program.slot_of_stub(target)
            yield from [target] * (len(given) >= 3 and is_own)
            given = set()
        elif each.mnemonic == "push" or (
            first and first.type == X86_OP_MEM and each.reg_name(first.mem.base) == "esp"
        ):
            given.add(each.address)
        elif first and first.type == X86_OP_REG and program.scanner.word == 8:
            given |= {_family(each.reg_name(first.reg))} & {"cx", "dx", "r8"}


def _reach(program: Program, function: int) -> set[int]:
    reached, level = set[int](), {function}
    while level:
        reached |= level
        level = {each for f in level for each in program.callees[f]} - reached
    return reached
