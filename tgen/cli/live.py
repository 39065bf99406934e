"""`tgen export --live`: which of a server's worlds the options name."""

import sys
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from tgen.export.games.luanti_live import SETTING, LiveServer, export_live
from tgen.export.games.volume import GameOptions
from tgen.generator import Profile
from tgen.profile.extending import builtin_profiles
from tgen.settings import Settings
from tgen.sources.spec import WorldSpec


def write_live_world(
    url: str,
    settings: Settings,
    post: str | None,
    folder: Path,
    table: Mapping[str, str],
    shift: int | None,
    origin: tuple[int, int] | None,
) -> None:
    """What the settings leave open is the server's own, and not this machine's default."""
    server = LiveServer(url)
    asked = {f"option.{name}": value for name, value in settings.option_values.items()}
    asked |= {"post": post} if post else {}
    asked |= {} if settings.given_seed is None else {"seed": str(settings.given_seed)}
    name = settings.profile[0] if "profile" in settings.model_fields_set else None
    raw_key = None
    if settings.heightmap or (name and name not in builtin_profiles() and Path(name).exists()):
        profile = settings.load_profiles()[0]
        name, raw_key = profile.name, partial(_key_of, profile)
    asked |= {"profile": name} if name else {}
    options, say = GameOptions([table], shift, origin=origin), partial(print, file=sys.stderr)
    export_live(server, asked, folder, options, say, raw_key)
    say(f"Keep {server.url} running, and put this line in Luanti's minetest.conf:\n{SETTING}")
    print(folder)


def _key_of(profile: Profile, query: Mapping[str, str]) -> str:
    options = {
        name.removeprefix("option."): query[name] for name in query if name.startswith("option.")
    }
    return WorldSpec(profile.with_options(options), profile.normalize_seed(int(query["seed"]))).key
