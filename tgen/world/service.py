"""Service: several profiles and any seed, on one pool, one store and one job list."""

from collections.abc import Mapping
from typing import Self

from tgen.emulator import EngineChoice
from tgen.errors import InputError, NotFoundError
from tgen.generator import Profile
from tgen.jobs import Jobs
from tgen.settings import Settings
from tgen.sources.backend import Backend, Stats
from tgen.world.world import World


class Service:
    """The worlds of the profiles that `settings` names, for any seed. Close it when done."""

    def __init__(self, settings: Settings | None = None) -> None:
        self.settings = settings or Settings.load()
        self.profiles = _load_profiles(self.settings)
        """By name, the default first."""
        self.backend = Backend(self.settings)
        self.backend.check_models()
        self.store = self.backend.store
        self.on_generated = self.backend.on_generated
        self.jobs = Jobs(self.backend, self.profiles)

    @property
    def posts(self) -> list[str]:
        return list(self.backend.model_files)

    @property
    def engine(self) -> EngineChoice:
        """The default profile's engine."""
        return self.backend.engine(self.choose()[0])

    def world(
        self,
        profile: str | None = None,
        seed: int | None = None,
        options: Mapping[str, object] | None = None,
    ) -> World:
        """`profile` is the name of a configured one, never a path. What is left out is the
        service's own."""
        return World._on(self.backend, *self.choose(profile, seed, options))

    def choose(
        self,
        profile: str | None = None,
        seed: int | None = None,
        options: Mapping[str, object] | None = None,
    ) -> tuple[Profile, int]:
        """That world's profile and seed. Unlike `world`, it never waits for a boot."""
        name = next(iter(self.profiles)) if profile is None else profile
        if name not in self.profiles:
            raise NotFoundError(
                f"No profile called {name!r} is served. Choose from: {', '.join(self.profiles)}."
            )
        chosen = self.profiles[name].with_options(options) if options else self.profiles[name]
        return chosen, chosen.normalize_seed(
            self.settings.seed_for(chosen) if seed is None else seed
        )

    def stats(self) -> Stats:
        return self.backend.stats()

    def close(self) -> None:
        """Stop at once. A job that was running is taken up again by the next start."""
        self.backend.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _load_profiles(settings: Settings) -> dict[str, Profile]:
    profiles: dict[str, Profile] = {}
    for profile in settings.load_profiles():
        twin = profiles.setdefault(profile.name, profile)
        if twin.fingerprint != profile.fingerprint:
            raise InputError(
                f"{twin.source} and {profile.source} are both called {profile.name!r}. "
                "Change the name in one of them."
            )
    return profiles
