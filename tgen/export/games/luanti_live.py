"""A Luanti world with no land of its own, whose mod fetches it from a running server."""

import json
from collections.abc import Callable, Mapping
from http.client import HTTPException
from pathlib import Path
from typing import Any
from urllib.error import HTTPError
from urllib.parse import parse_qsl, urlencode, urlsplit, urlunsplit
from urllib.request import urlopen

from tgen import limits
from tgen.errors import InputError, LimitError, NotFoundError
from tgen.export.games.luanti import LUANTI, describe_placement, origin_on_grid, write_settings
from tgen.export.games.luanti_nodes import MAX_TABLE_CHARACTERS, VERSION
from tgen.export.games.volume import TILE, GameOptions
from tgen.files import new_folder
from tgen.terrain.rings import Coordinates

SETTING = "secure.http_mods = tgen"

_SECONDS = 600
_ANSWER_BYTES = 16 * limits.MIB
_WORLD_FIELDS = ("profile", "seed", "post", "option")


class LiveServer:
    """A running `tgen serve`. A link to its map or its 3D page also names a world."""

    def __init__(self, url: str) -> None:
        try:
            parts = urlsplit(url.strip())
            is_http = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            is_http = False
        if not is_http or "@" in parts.netloc:
            raise InputError(
                "--live takes the address that tgen serve prints, such as http://127.0.0.1:8000, "
                "with no name or password in it."
            )
        path = parts.path.rstrip("/").removesuffix("/3d")
        self.url = urlunsplit((parts.scheme, parts.netloc, path, "", ""))
        # Worlds are passed around, so nothing else that an address holds is kept: not a token.
        fields = [*parse_qsl(parts.query), *parse_qsl(parts.fragment)]
        self.named = {name: value for name, value in fields if _names_a_world(name)}

    def pinned(self, asked: Mapping[str, str]) -> tuple[dict[str, str], dict[str, Any]]:
        """A query that stays the same world if the server's defaults change, and its profile."""
        for name in asked.keys() & self.named.keys():
            if asked[name] != self.named[name]:
                raise InputError(
                    f"The address has {name}={self.named[name]}, and the options say "
                    f"{asked[name]}. Give only one of them."
                )
        query = {**self.named, **asked}
        served = self._get("profiles", _without_post(query), "profiles")
        name = query.get("profile", served["default_profile"])
        profile = next(each for each in served["profiles"] if each["name"] == name)
        options = {f"option.{each['name']}": str(each["default"]) for each in profile["options"]}
        return query | {"profile": name, "seed": str(profile["default_seed"]), **options}, profile

    def column(self, place: Coordinates, query: Mapping[str, str]) -> dict[str, Any]:
        """The head of the answer for one column of nodes."""
        head = self._get("luanti/{}/{}".format(*place), {**query, "side": "1"}, "stamp")
        if head["version"] != VERSION:
            raise InputError(f"{self.url} runs another version of tgen. Export with that one.")
        return head

    def spawn(self, near: Coordinates, query: Mapping[str, str]) -> tuple[int, int, int] | None:
        try:
            spot = self._get("spawn", {**query, "near": "{},{}".format(*near)}, "z")
        except NotFoundError:
            return None
        return spot["x"], spot["y"], spot["z"]

    def _get(self, route: str, query: Mapping[str, str], expected: str) -> dict[str, Any]:
        """The first line of an answer, as JSON that has the key `expected`."""
        try:
            with urlopen(f"{self.url}/v1/{route}?{urlencode(query)}", timeout=_SECONDS) as answer:
                found = _object_in(answer.readline(_ANSWER_BYTES))
        except HTTPError as error:
            with error:
                detail = _object_in(error.read(_ANSWER_BYTES)).get("detail", error)
            kind = NotFoundError if error.code == 404 else InputError
            raise kind(f"{self.url} answers: {detail}") from None
        except (OSError, HTTPException, UnicodeError) as error:
            raise InputError(
                f"Cannot reach {self.url} ({getattr(error, 'reason', error)}). "
                "Start tgen serve first, and give the address that it prints."
            ) from None
        if expected not in found:
            raise InputError(f"{self.url} is not tgen. Give the address that tgen serve prints.")
        return found


def export_live(
    server: LiveServer,
    asked: Mapping[str, str],
    folder: Path,
    options: GameOptions,
    say: Callable[[str], object],
    raw_key: Callable[[Mapping[str, str]], str] | None = None,
) -> None:
    """`asked` names the world as a query does. `raw_key` gives the key that the user expects."""
    with new_folder(folder) as partial:
        query, profile = server.pinned(asked)
        size, (x0, y0, x1, y1) = profile["chunk_size"], profile["bounds"]
        home = profile["home"][0] * size + size // 2, profile["home"][1] * size + size // 2
        origin = options.origin or origin_on_grid(_corner_for(home))
        x, y = options.origin or home
        near = (
            min(max(x, x0 * size), (x1 + 1) * size - 1),
            min(max(y, y0 * size), (y1 + 1) * size - 1),
        )
        _check_reach(near, origin)

        raw = _without_post(query)
        if raw_key and raw_key(raw) != server.column(near, raw)["key"]:
            raise InputError(
                f"The profile {profile['name']} that {server.url} serves is not the one in your "
                "file. Serve that file, or give --profile the served name."
            )
        with_blocks = query | _blocks_parameter(options)
        head = server.column(near, with_blocks)
        if not (start := server.spawn(near, query)):
            say("No dry land was found near the origin, so the player starts there.")
            start = (*near, max(head["top"], LUANTI.lowest))
        _check_reach(start[:2], origin)

        shift = options.shift
        if shift is None:
            shift = 0 if head["sea_level"] is None else LUANTI.sea - head["sea_level"]
        if not LUANTI.lowest < start[2] + shift < LUANTI.highest:
            raise LimitError(
                f"The player would start at y = {start[2] + shift:,}, and the limit in Luanti is "
                f"{LUANTI.lowest:,} to {LUANTI.highest:,}. Move the land with --shift {-start[2]}."
            )
        live = {"url": server.url, "query": urlencode(with_blocks), "stamp": head["stamp"]}
        write_settings(partial, origin, shift, start, live)
    say(describe_placement(origin, shift, start))


def _names_a_world(field: str) -> bool:
    return field.partition(".")[0] in _WORLD_FIELDS


def _without_post(query: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in query.items() if name != "post"}


def _object_in(text: bytes) -> dict[str, Any]:
    try:
        value = json.loads(text)
    except ValueError:
        return {}
    return value if isinstance(value, dict) else {}


def _corner_for(home: Coordinates) -> Coordinates:
    """The world keeps its coordinates, unless its home would lie near Luanti's edge or past it."""
    if max(map(abs, home)) < LUANTI.reach // 4:
        return 0, 0
    return home[0] // TILE * TILE, home[1] // TILE * TILE


def _check_reach(place: Coordinates, origin: Coordinates) -> None:
    if max(abs(place[0] - origin[0]), abs(place[1] - origin[1])) >= LUANTI.reach:
        raise LimitError(
            f"The nearest land is at block {place}, and the limit in Luanti is {LUANTI.reach:,} "
            f"from the origin. Use --origin {place[0]},{place[1]}."
        )


def _blocks_parameter(options: GameOptions) -> dict[str, str]:
    table = {key: node for each in reversed(options.tables) for key, node in each.items()}
    text = json.dumps(table, separators=(",", ":"))
    if len(text) > MAX_TABLE_CHARACTERS:
        raise LimitError(
            f"The table of --blocks takes {len(text):,} characters, and the limit with --live is "
            f"{MAX_TABLE_CHARACTERS:,}. Put it in the server's profile."
        )
    return {"blocks": text} if table else {}
