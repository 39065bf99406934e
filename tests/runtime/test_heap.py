import random

import numpy as np
import pytest

from tgen.emulator import FaultKind

NEW = (
    *("??2@YAPAXI@Z", "??_U@YAPAXI@Z", "_Znwj", "_Znaj", "_malloc_crt", "__cxa_allocate_exception"),
    *("??2@YAPAXIABUnothrow_t@std@@@Z", "??_U@YAPAXIABUnothrow_t@std@@@Z"),
)
DELETE = (
    *("??3@YAXPAX@Z", "??_V@YAXPAX@Z", "??3@YAXPAXI@Z", "??_V@YAXPAXI@Z"),
    *("_ZdlPv", "_ZdaPv", "_ZdlPvj", "_ZdaPvj"),
)


def runtime_call(crt, name):
    return crt.machine.call(crt.machine.runtime.export(name))


def untouched(crt):
    return crt.word(crt.machine.runtime.export("tgen_untouched")) - crt.machine.heap.start


def test_tgen_start_leaves_the_first_allocation_to_the_guest(crt):
    crt("atexit", 0x1234)
    crt("TlsAlloc")
    assert (runtime_call(crt, "tgen_first_allocation"), untouched(crt)) == (0, 0)
    first = crt("malloc", 100)
    crt("malloc", 100)
    assert first in crt.machine.heap
    assert runtime_call(crt, "tgen_first_allocation") == first


def test_tgen_start_says_where_the_heap_is(crt):
    start = crt.machine.heap.start + 0x10000
    crt.machine.call(crt.machine.runtime.export("tgen_start"), start, 4096)
    assert start <= crt("malloc", 4000) <= start + 96
    assert crt.fault("malloc", 100).kind == FaultKind.HEAP_EXHAUSTED


@pytest.mark.parametrize("seed", range(2))
def test_random_use_keeps_every_block_intact_and_loses_no_memory(crt, seed):
    chance, live = random.Random(seed), {}
    for _ in range(700):
        size = int(2 ** chance.uniform(0, 15))
        action = (
            chance.choice(["malloc", "calloc", "realloc", "free", "free"]) if live else "malloc"
        )
        if action in ("realloc", "free"):
            old = chance.choice(list(live))
            kept = live.pop(old)
            assert crt("_msize", old) == len(kept)
            assert crt.read(old, len(kept)) == kept
        if action == "free":
            crt("free", old)
            continue
        if action == "realloc":
            block = crt("realloc", old, size)
            assert crt.read(block, min(size, len(kept))) == kept[:size]
        elif action == "calloc":
            block = crt("calloc", size, 1)
            assert crt.read(block, size) == bytes(size)
        else:
            block = crt("malloc", size)
        assert block % 8 == 0
        assert all(block + size <= at or at + len(data) <= block for at, data in live.items())
        live[block] = chance.randbytes(size)
        crt.write(block, live[block])
    for block, kept in live.items():
        assert crt.read(block, len(kept)) == kept
        crt("free", block)
    assert crt("malloc", crt.machine.heap.size - 8) == crt.machine.heap.start + 8


def test_many_small_blocks_are_dense_and_merge_again_in_any_order(crt):
    count = 65_536
    table = crt("malloc", 4 * count)
    crt("allocate_each", table, count, 40)
    fence = crt("malloc", 1)
    blocks = np.frombuffer(crt.read(table, 4 * count), "<u4")
    assert set(np.diff(blocks)) == {48}
    crt.write(table, np.random.default_rng(1).permutation(blocks).tobytes())
    crt("free_each", table, count)
    assert crt("malloc", 48 * count - 8) == blocks[0] < fence


def test_a_loop_that_frees_touches_no_new_pages(crt):
    for size in (5000, 100, 70_000, 3000) * 20:
        block = crt("malloc", size)
        crt("free", crt("malloc", 24))
        crt("free", block)
    assert untouched(crt) < 71_000


def test_a_full_heap_still_finds_the_one_hole_that_fits(crt):
    holes = []
    for size in [1100] + [1030] * 20:
        holes.append(crt("malloc", size))
        crt("malloc", 1)
    crt("malloc", crt.machine.heap.size - untouched(crt) - 8)
    for hole in holes:
        crt("free", hole)
    assert crt("malloc", 1100) == holes[0]


def test_realloc_grows_in_place_and_has_visual_cpp_edges(crt):
    block = crt("realloc", 0, 100)
    assert crt("realloc", block, 100_000) == block
    crt("malloc", 1)
    assert crt("_expand", block, 200_000) == 0
    assert crt("_expand", block, 10) == block
    assert crt("realloc", block, 0) == 0
    crt("free", 0)
    assert crt("malloc", 0) == block != crt("malloc", 0)


@pytest.mark.parametrize(("new", "delete"), list(zip(NEW, DELETE, strict=True)))
def test_new_and_delete_share_the_heap(crt, new, delete):
    block = crt(new, 1000)
    assert crt("_msize", block) == 1000
    crt.write(block, b"\xff" * 1000)
    crt(delete, block, 1000)
    assert crt("_calloc_crt", 10, 100) == block
    assert crt.read(block, 1000) == bytes(1000)


@pytest.mark.parametrize("alignment", [1, 16, 4096])
def test_aligned_blocks(crt, alignment):
    block = crt("_aligned_malloc", 5000, alignment)
    assert block % alignment == 0
    crt.write(block, b"\xff" * 5000)
    crt("_aligned_free", block)
    crt("_aligned_free", 0)
    assert crt("_aligned_malloc", 5000, alignment) == block
    assert crt.fault("_aligned_malloc", 8, 24).kind == FaultKind.ABORT


@pytest.mark.parametrize(
    ("call", "size"),
    [
        (("malloc", 2**32 - 1), "4,294,967,295"),
        (("calloc", 2**16, 2**16), "4,294,967,296"),
        (("realloc", b"x", 2**32 - 4), "4,294,967,292"),
        (("_aligned_malloc", 2**32 - 8, 16), "4,294,967,304"),
        (("VirtualAlloc", 0, 2**32 - 1, 0x3000, 4), "4,294,967,296"),
    ],
)
def test_sizes_that_would_wrap_exhaust_the_heap(crt, call, size):
    fault = crt.fault(*call)
    assert fault.kind == FaultKind.HEAP_EXHAUSTED
    assert f"{size} bytes, and its 16 MiB heap" in fault.cause


def test_invalid_frees_are_named(crt):
    low, middle, high, overrun, last = (crt("malloc", 64) for _ in range(5))
    for block in (low, middle, last):
        crt("free", block)
    crt.write(high, b"\xaa" * 72)
    for pointer in (low, middle, last, high + 8, high + 1, overrun, 8, crt.machine.stack.start):
        for call in (("free", pointer), ("realloc", pointer, 10)):
            fault = crt.fault(*call)
            assert (fault.kind, fault.address) == (FaultKind.INVALID_FREE, pointer)


def test_the_process_heap(crt):
    zeroed, in_place_only = 8, 16
    heap = crt("GetProcessHeap")
    assert heap and crt("HeapCreate", 0, 0, 0)
    block = crt("HeapAlloc", heap, 0, 300)
    crt.write(block, b"\xff" * 300)
    assert crt("HeapFree", heap, 0, block) == 1
    assert crt("HeapAlloc", heap, zeroed, 10) == block
    assert crt.read(block, 10) == bytes(10)
    crt.write(block, b"0123456789")
    crt("malloc", 1)
    assert crt("HeapReAlloc", heap, in_place_only, block, 200) == 0
    grown = crt("HeapReAlloc", heap, zeroed, block, 200)
    assert crt.read(grown, 200) == b"0123456789" + bytes(190)
    assert crt("HeapSize", heap, 0, grown) == 200


@pytest.mark.parametrize(
    ("take", "give"), [("LocalAlloc", "LocalFree"), ("GlobalAlloc", "GlobalFree")]
)
def test_local_and_global_memory(crt, take, give):
    block = crt(take, 0, 50)
    crt.write(block, b"\xff" * 50)
    assert crt(give, block) == 0
    assert crt(take, 0x40, 50) == block
    assert crt.read(block, 50) == bytes(50)
    assert "moveable" in crt.fault(take, 2, 50).cause
