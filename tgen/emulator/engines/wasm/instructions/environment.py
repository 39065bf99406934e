"""The control and status of the x87 and of SSE, and saving and loading their whole state."""

from tgen.emulator.engines.protocol import Vector
from tgen.emulator.engines.wasm.addresses import resized
from tgen.emulator.engines.wasm.code import RARELY
from tgen.emulator.engines.wasm.decoder import REGISTERS, Operand
from tgen.emulator.engines.wasm.emitter import Emitter, UnsupportedError, translates
from tgen.emulator.engines.wasm.instructions.vectors import place_of
from tgen.emulator.engines.wasm.instructions.x87 import BOUNDS
from tgen.emulator.engines.wasm.state import Reason, number, peek, poke
from tgen.emulator.memory.regions import Protection

STATUS_WORD = "(or fsw (shl (and top 112) 7))"
"""It has no record of exceptions."""

FEATURES = 7
"""XCR0: `xsave` knows the x87, SSE and AVX. A dump's buffers have room for at least those."""

_SAVES = {"fnstenv": 28, "fnsave": 108, "fxsave": 512, "xsave": 832, "xsavec": 832}
_LOADS = {"fldenv": 28, "frstor": 108, "fxrstor": 512, "xrstor": 832}
_IMAGES = {name: name for name in (*_SAVES, *_LOADS)} | {"xsaveopt": "xsave"}
_IMAGES |= {f"{name}64": routine for name, routine in _IMAGES.items() if "x" in name}
_IN_STATE = {
    "fninit": "(call $fninit)",
    "emms": f"{poke('top', 0)} {poke('tags', 0)}",
    "fincstp": "(call $turn_stack 1)",
    "fdecstp": "(call $turn_stack -1)",
}


def control_word(value: str) -> str:
    """With its reserved bits as the CPU keeps them."""
    return f"(or (and {value} 0x1F3F) 0x40)"


@translates("fldcw")
def _load_control(out: Emitter, source: Operand) -> None:
    out.let("fcw", control_word(out.load(place_of(source), 16)))
    out.extend(BOUNDS)


@translates("fnstcw", "fnstsw")
def _store_word(out: Emitter, target: Operand) -> None:
    out.write(target._replace(bits=16), "fcw" if out.name == "fnstcw" else STATUS_WORD)


@translates("fnclex", "feni8087_nop", "fdisi8087_nop", "fsetpm")
def _nothing(out: Emitter) -> None:
    pass


@translates(*_IN_STATE)
def _change_stack(out: Emitter) -> None:
    with out.in_state():
        out.do(_IN_STATE[out.name])


@translates("stmxcsr", "vstmxcsr")
def _store_mode(out: Emitter, target: Operand) -> None:
    out.store(place_of(target), 32, peek("mxcsr"))


@translates("ldmxcsr", "vldmxcsr", placed=True)
def _load_mode(out: Emitter, source: Operand) -> None:
    out.let("t", out.load(place_of(source), 32))
    out.fail_if("(shr_u t 16)", Reason.EXCEPTION, Vector.PROTECTION)
    out.do("(call $ldmxcsr t)")
    _follow_mode(out)


@translates(*_IMAGES, placed=True)
def _save_or_load(out: Emitter, image: Operand) -> None:
    if out.narrow:
        raise UnsupportedError
    routine = _IMAGES[out.name]
    access = Protection.WRITE if routine in _SAVES else Protection.READ
    out.let("at0", str(out.reach(place_of(image), (_SAVES | _LOADS)[routine], access)))
    out.let("t", f"(and {resized('ax', out.bits, 32)} {FEATURES})")
    with out.in_state():
        out.do(f"(call ${routine} at0 {'t' * routine.startswith('x')})")
    if "xrstor" in routine:
        _follow_mode(out)


@translates("xgetbv")
def _read_features(out: Emitter) -> None:
    out.fail_if(f"(gt_u {out.read(REGISTERS['ecx'])} 1)", Reason.EXCEPTION, Vector.PROTECTION)
    out.write(REGISTERS["eax"], str(FEATURES))
    out.write(REGISTERS["edx"], "0")


def _follow_mode(out: Emitter) -> None:
    """Go on in the other dialect, if MXCSR now calls for it."""
    changed = f"(eqz {peek('soft')})" if out.dialect.soft else peek("soft")
    out.spill()
    out.do(f"{changed} {RARELY} if (return_call $jump sp depth {number(out.end, out.bits)}) end")
