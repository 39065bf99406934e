"""64-bit decoding, against the manuals' rules for prefixes."""

import pytest

from tgen.emulator.engines.decoding import decode


@pytest.mark.parametrize(
    ("code", "text"),
    [
        ("488b0510000000", "mov rax, qword ptr [rip + 0x10]"),
        ("486601c8", "add ax, cx"),  # REX before another prefix is idle
        ("414801c8", "add rax, rcx"),
        ("666648e800000000", "call 0x1008"),
        ("643e488b00", "mov rax, qword ptr fs:[rax]"),
        ("49d1f1", "shl r9, 1"),
        ("66f2480f2ac1", "cvtsi2sd xmm0, rcx"),
        ("66480f6ec1", "movq xmm0, rcx"),
        ("f30f1efa", "endbr64"),
        ("f3480f1ec8", "nop rax"),
        ("664190", "xchg r8w, ax"),
        ("c5fe6f06", "vmovdqu ymm0, ymmword ptr [rsi]"),
        ("62e27d487ac6", "vpbroadcastb zmm16, esi"),
        ("62f57c4858440801", "AVX-512"),  # vaddph
    ],
)
def test_long_mode(code, text):
    first, second = decode(bytes.fromhex(code + "c3"), 0x1000, bits=64)
    assert (first[1], " ".join(first[2:]).strip().removeprefix("notrack ")) == (
        len(code) // 2,
        text,
    )
    assert second[2] == "ret"


def test_what_long_mode_dropped_is_no_instruction():
    assert decode(bytes.fromhex("82c105"), 0, bits=64) == []
