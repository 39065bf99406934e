"""Show where an engine differs from this CPU: `python -m tests.differential ENGINE [PATTERN]`."""

import re
import sys

from tests.differential.comparing import disagreements
from tests.differential.forms import family, forms, mnemonic
from tests.differential.states import states

engine, pattern = sys.argv[1], "".join(sys.argv[2:]) or ".*"
chosen = [
    piece for piece in forms() if re.fullmatch(pattern, mnemonic(piece)) or pattern == family(piece)
]
wrong, refused = disagreements(engine, chosen, states())
print(*{mnemonic(piece): how for piece, how in wrong.items()}.values(), sep="\n")
print(f"{len(chosen)} forms. Wrong:", *sorted(set(map(mnemonic, wrong))))
print("Refused:", *sorted(set(map(mnemonic, refused))))
sys.exit(bool(wrong))
