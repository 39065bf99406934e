"""`tgen store`: what the store holds, and removing a world from it."""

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

Key = Annotated[
    str | None, typer.Argument(help="A key from `tgen store list`, or its first characters.")
]


def register(app: typer.Typer) -> None:
    group = typer.Typer(no_args_is_help=True)
    group.command("list")(list_worlds)
    group.command()(remove)
    app.add_typer(group, name="store", help="Show what the store holds, or remove a world.")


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
    settings: "Settings", context: typer.Context, key: Key = None, post: Post = None
) -> None:
    """Remove one world: by its key, or by --profile, --seed and --post."""
    from tgen.jobs import Jobs
    from tgen.sources.backend import Backend
    from tgen.world import Service

    is_described = any(context.params[name] for name in ("profile", "seed", "options", "post"))
    if bool(key) == is_described:
        raise InputError(
            "Say which world to remove: either its key from `tgen store list`, "
            "or --profile, --seed or --post."
        )
    store = _open(settings)
    if not key:
        with Service(settings) as service:
            key = service.world().key(post)
        if key not in store.world_keys():
            raise InputError(
                f"{store.location} holds no such world. `tgen store list` shows what it holds, "
                "including worlds of earlier binaries and profiles."
            )
    matches = [known for known in store.world_keys() if known.startswith(key.lower())]
    if len(matches) != 1:
        raise InputError(
            f"{len(matches) or 'No'} worlds in {store.location} have a key that starts with "
            f"{key}. Run `tgen store list`, and give a whole key."
        )
    for job in Jobs(Backend(settings)).stop_writing_to(matches[0]):
        print(f"Cancelled job {job.id}, which was filling it.")
    usage = store.usage(matches[0])
    store.remove(matches[0])
    print(f"Removed {matches[0]}: {chunks(usage.chunks)}, {size(usage.bytes)}")


def _names(identity: "Identity | None") -> dict[str, Any]:
    from tgen.generator.seeds import seed_in_json
    from tgen.neural.catalog import name_today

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
