"""Show where an engine differs from this CPU: `python -m tests.differential ENGINE [PATTERN]`.

The pattern is for mnemonics, or names a family or one of the sets below.
"""

import re
import sys
from functools import partial

from tests.differential.bench import Bench
from tests.differential.comparing import disagreements
from tests.differential.forms import family, forms, mnemonic
from tests.differential.states import states
from tests.differential.wide_bench import Kind, WideBench, cpu_has, wide_states
from tests.differential.wide_forms import evex_forms, long_forms, vex_forms

engine, pattern = sys.argv[1], "".join(sys.argv[2:]) or ".*"
long, short = Kind(64, cpu_has("avx512bw", "avx512vl")), Kind(32)
sets = {"x86": (None, forms), "x86-64": (long, long_forms)}
sets |= {"avx": (long, vex_forms), "avx32": (short, vex_forms), "avx512": (long, evex_forms)}
failed = False
for name, (kind, make) in sets.items():
    if pattern in sets and pattern != name:
        continue
    chosen = [
        piece
        for piece in (make(kind) if kind else make())
        if pattern in (name, family(piece)) or re.fullmatch(pattern, mnemonic(piece))
    ]
    if chosen:
        inputs, bench = (
            (wide_states(), partial(WideBench, kind=kind)) if kind else (states(), Bench)
        )
        wrong, refused = disagreements(engine, chosen, inputs, bench=bench)
        print(*{mnemonic(piece): how for piece, how in wrong.items()}.values(), sep="\n")
        print(f"{name}: {len(chosen)} forms. Wrong:", *sorted(set(map(mnemonic, wrong))))
        print("Refused:", *sorted(set(map(mnemonic, refused))))
        failed |= bool(wrong)
sys.exit(failed)
