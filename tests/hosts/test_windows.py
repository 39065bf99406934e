"""What only Windows gets wrong."""

import re
from pathlib import Path

import pytest

from tests.generator.support import STANDIN, make_game
from tests.hosts.pythons import Windows
from tgen import formats
from tgen.generator import Generator, load_profile

pytestmark = [
    pytest.mark.thorough,
    pytest.mark.timeout(900),
    pytest.mark.parametrize("host", [Windows], ids=["windows"], indirect=True),
]

CHECKS = Path(__file__).with_name("windows_checks.py")


def test_heaps_files_in_use_and_the_systems_own_errors(host):
    printed = host.run(host.spell(CHECKS), "memory", "replacing", "errors", "shares")
    charged = re.findall(r"^(?:wasm|unicorn) (\d+)$", printed, re.M)
    assert len(charged) == 3 and max(map(int, charged)) < 100  # MiB, for a heap of 1,024
    assert "Close any program that has it open" in printed and "refused" in printed


def test_a_game_and_a_store_on_a_network_share(host, tmp_path):
    """Wine takes the share from a folder of its own, with no network."""
    game = make_game(tmp_path / "games", "later")
    server = host.python.home / "prefix/dosdevices/unc/nas"
    server.mkdir(parents=True, exist_ok=True)
    (server / "games").unlink(missing_ok=True)
    (server / "games").symlink_to(game)
    profile = STANDIN / "later.toml"
    options = ["--profile", host.spell(profile), "--game", r"\\nas\games"]
    host.tgen("chunk", 32800, 32800, *options, "--store", r"\\nas\games\store", "-o", "zone.tgc")
    with Generator(load_profile(profile, game), 26879) as generator:
        expected = formats.encode(generator.chunk(32800, 32800), "tgc")
    (stored,) = (game / "store").rglob("*.tgc")
    assert (host.folder / "zone.tgc").read_bytes() == stored.read_bytes() == expected
