"""How much a text sounds like making terrain or levels. The words are the field's, not a game's."""

import re
from functools import lru_cache

_MAKING = r"gen|generat\w*|make|mk|build\w*|creat\w*|carve\w*|procedural"
_MADE = r"(?:map|world|terrain|level|dungeon|chunk|land|landscape|cave|maze|island|planet|zone)s?"
_WEIGHTS = {
    4.0: rf"(?:{_MAKING}) ?(?:an? |the |new |random )?{_MADE}|{_MADE} ?(?:gen|generat\w*|builder)",
    2.0: r"terrain|height ?maps?|height ?field|biomes?|erosion|erode|tectonics?|landscape|perlin"
    r"|simplex|voronoi|fractal|fbm|octaves?|lacunarity|noise",
    1.0: r"generat(?:e|es|ed|ing|ion|or)|seed|dungeon|cave(?:rn)?|river|lake|mountain|hill|island"
    r"|continent|ocean|sea ?level|elevation|altitude|corridor|maze|room|vault|ore|desert|forest",
}
_TERMS = [(re.compile(rf"\b({terms})s?\b"), weight) for weight, terms in _WEIGHTS.items()]
_PARTS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_PROSE = 14
"""Words. A longer text is for players, who read of caves and rivers all through a game."""


@lru_cache(1 << 16)
def terms_in(text: str) -> dict[str, float]:
    """Each with its weight. Names count as their words, in camel case or with underscores."""
    words = _PARTS.findall(text)
    plain = " ".join(words).lower() if len(words) <= _PROSE else ""
    return {found.replace(" ", ""): w for terms, w in _TERMS for found in terms.findall(plain)}
