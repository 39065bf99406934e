"""`tgen store`: what the store holds, and removing worlds from it."""

import json
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tgen.cli.options import Json, Post, with_settings
from tgen.cli.text import chunks, print_table, size, with_options
from tgen.errors import InputError

if TYPE_CHECKING:
    from tgen.store import Identity, Store
    from tgen.world import Settings

Keys = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[KEY]...", help="Keys from `tgen store list`, or their first characters."
    ),
]
Every = Annotated[
    bool, typer.Option("--all", help="Every world, or all of the --profile, --seed and --post.")
]
Spared = Annotated[
    list[str] | None,
    typer.Option("--except-seed", metavar="N", help="As --all, but keep this seed. May repeat."),
]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Only say what would be removed.")]


@with_settings("store")
def list_worlds(settings: "Settings", as_json: Json = False) -> None:
    """Show each stored world, with its chunks and its size."""
    store = _open(settings)
    worlds = [
        {"key": key, **_names(store.identity(key)), **asdict(store.usage(key))}
        for key in store.world_keys()
    ]
    if as_json:
        print(json.dumps({"store": store.location, "worlds": worlds}))
        return
    print_table(
        ["KEY", "PROFILE", "SEED", "POST", "CHUNKS", "SIZE"],
        [
            [
                w["key"],
                with_options(w["profile"], w.get("options", {})),
                w["seed"],
                w["post"],
                f"{w['chunks']:,}",
                size(w["bytes"]),
            ]
            for w in worlds
        ],
    )
    print(f"{size(sum(world['bytes'] for world in worlds))} in {store.location}")


@with_settings("store", "profile", "seed", "options", "game", "models")
def remove(
    settings: "Settings",
    context: typer.Context,
    key: Keys = None,
    post: Post = None,
    every: Every = False,
    spared: Spared = None,
    dry_run: DryRun = False,
) -> None:
    """Remove worlds: by their keys, one by --profile, --seed and --post, or many with --all."""
    from tgen.jobs import Jobs
    from tgen.sources.backend import Backend

    given = {name for name in ("profile", "seed", "options", "post") if context.params[name]}
    if bool(key) == bool(given or every or spared):
        raise InputError(
            "Say which worlds to remove: either their keys from `tgen store list`, "
            "or --profile, --seed or --post, or --all."
        )
    if len(context.params["profile"] or ()) > 1 and not (every or spared):
        raise InputError("One world has one --profile. Give it once, or add --all.")
    store = _open(settings)
    if every or spared:
        chosen = _all_that_match(store, settings, given, post, spared or [])
    else:
        chosen = [_key_from(store, each) for each in key or [_described(store, settings, post)]]
    jobs = Jobs(Backend(settings))
    for each in dict.fromkeys(chosen):
        for job in () if dry_run else jobs.stop_writing_to(each):
            print(f"Cancelled job {job.id}, which was filling it.")
        usage = store.usage(each)
        if not dry_run:
            store.remove(each)
        verb = "Would remove" if dry_run else "Removed"
        print(f"{verb} {each}: {chunks(usage.chunks)}, {size(usage.bytes)}")
    if not chosen:
        print(f"No world in {store.location} matches.")


def _key_from(store: "Store", start: str) -> str:
    matches = [known for known in store.world_keys() if start and known.startswith(start.lower())]
    if len(matches) != 1:
        raise InputError(
            f"{len(matches) or 'No'} worlds in {store.location} have a key that starts with "
            f"{start}. Run `tgen store list`, and give a whole key."
        )
    return matches[0]


def _described(store: "Store", settings: "Settings", post: str | None) -> str:
    from tgen.world import Service

    with Service(settings) as service:
        key = service.world().key(post)
    if key not in store.world_keys():
        raise InputError(
            f"{store.location} holds no such world. `tgen store list` shows what it holds, "
            "including worlds of earlier binaries and profiles."
        )
    return key


def _all_that_match(
    store: "Store", settings: "Settings", given: set[str], post: str | None, spared: list[str]
) -> list[str]:
    """By the names that `list` shows, so that worlds of earlier binaries are among them."""
    from tgen.generator import load_profile
    from tgen.profile.schema.seeds import is_same_seed, read_seed

    if "options" in given:
        raise InputError("--option picks one world. Leave out --all, or give the worlds' keys.")
    if post == "":  # As from a shell's unset variable. It must not come to mean every world.
        raise InputError("--post is empty. Give a post-processor's name, or leave it out.")
    known = {key: store.identity(key) for key in store.world_keys()}
    if not given and not spared:
        return list(known)
    worlds = {key: world for key, world in known.items() if world}
    if "profile" in given:
        stored = {world.profile for world in worlds.values()}
        names = {
            n if n in stored else load_profile(n, settings.game).name for n in settings.profile
        }
        worlds = {key: world for key, world in worlds.items() if world.profile in names}
    for seed in map(read_seed, spared):
        kept = [key for key, w in worlds.items() if is_same_seed(w.seed, seed, w.seed_bits)]
        if not kept:  # A typing mistake would remove the one world that was to stay.
            raise InputError(
                f"No such world has the seed {seed}, so nothing was removed. "
                "`tgen store list` shows the seeds."
            )
        worlds = {key: world for key, world in worlds.items() if key not in kept}
    return [
        key
        for key, world in worlds.items()
        if "seed" not in given or is_same_seed(world.seed, settings.signed_seed, world.seed_bits)
        if not post or _has_post(world, post)
    ]


def _has_post(world: "Identity", post: str) -> bool:
    """A name with no strength stands for every strength."""
    name = _names(world)["post"] or ""
    return post in (name, name.partition(":")[0])


def _names(identity: "Identity | None") -> dict[str, Any]:
    from tgen.neural.catalog import name_today
    from tgen.profile.schema.seeds import seed_in_json

    if identity is None:
        return dict.fromkeys(("profile", "seed", "post"))
    return {
        "profile": identity.profile,
        "seed": seed_in_json(identity.seed, identity.seed_bits),
        "post": identity.post and name_today(identity.post, identity.post_fingerprint),
    } | ({"options": identity.options} if identity.options else {})


def _open(settings: "Settings") -> "Store":
    from tgen.store import Store

    store = Store(settings.store)
    if store.is_off:
        raise InputError("The store is off. Give a --store.")
    return store
