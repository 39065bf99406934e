"""The modules in client/, joined into one file that imports nothing, so that it can be copied.

They share one scope there, so no two may define the same name.
"""

import json
import re
from functools import cache

from tgen_api.map.libraries import FOLDER, library

_EXPORTS = ("Chunk", "LandStream", "Level", "createObject", "decode", "disposeObject", "meshChunk")
_SHARED = ("tgc", "mesh", "coarse")
_MAIN = ("mesher", "plan", "pieces", "scene", "stream")
_ZSTD = "dist/zstddec.mjs"
_MODULE_SYNTAX = re.compile(r"^import .*\n|^export \{.*\n?|^export ", re.MULTILINE)
_HEAD = "// tgen's client, for browsers and Node. Its manual is tgen's docs/clients.md.\n"
# The decoder would otherwise load Node's whole HTTP client to read its own data URL.
_NO_FETCH = "const fetch = globalThis.Buffer ? undefined : globalThis.fetch;\n"
# An import cannot state a hash, and fetch can.
_FROM_THE_CDN = """\
const zstdSource = await (await fetch("{url}", {{ integrity: "{hash}" }})).text();
const {{ ZSTDDecoder }} = await import(urlOfScript(zstdSource));
"""


@cache
def client_module() -> bytes:
    zstd = library("zstddec")
    if zstd.is_bundled:
        source = _MODULE_SYNTAX.sub("", zstd.read(_ZSTD))
        licence = f"/* {zstd.folder.rstrip('/')}\n\n{zstd.read('LICENSE')} */\n"
        loader = f"{licence}const ZSTDDecoder = (() => {{\n{source}\nreturn ZSTDDecoder;\n}})();\n"
        for_workers = json.dumps(source)
    else:
        loader = _FROM_THE_CDN.format(url=zstd.url + _ZSTD, hash=zstd.hashes[_ZSTD])
        for_workers = "zstdSource"
    worker = json.dumps("\n" + _joined(*_SHARED, "worker"))
    parts = [
        _HEAD,
        _joined("scripts"),
        loader,
        _joined(*_SHARED, *_MAIN),
        f"const WORKER_SOURCE = {json.dumps(_NO_FETCH)} + {for_workers} + {worker};\n",
        f"export {{ {', '.join(_EXPORTS)} }};\n",
    ]
    return "\n".join(parts).encode()


def _joined(*names: str) -> str:
    sources = ((FOLDER / "client" / f"{name}.js").read_text(encoding="utf-8") for name in names)
    return _MODULE_SYNTAX.sub("", "\n".join(sources))
