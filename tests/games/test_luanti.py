"""The built-in `luanti` profile, against Debian's server."""

import re
import shutil
from collections import Counter

import numpy as np
import pytest

from tests.games import luanti
from tests.support import run_tgen
from tgen.capture.games import luanti as launcher
from tgen.errors import InputError
from tgen.export.games.blocks import Chooser
from tgen.generator import Generator, load_profile
from tgen.terrain.palette import Role

thorough = pytest.mark.thorough
SEED = -7123456789012345678
MOUNTAIN, FOREST = (335, -265), (135, -25)


def names_of(chunk):
    return np.array([chunk.palette[n].name for n in range(chunk.voxels.max() + 1)], object)[
        chunk.voxels
    ]


def booted(game, seed, mapgen="v7", **options):
    return Generator(load_profile("luanti", game).with_options({"mapgen": mapgen}), seed, **options)


@thorough
@pytest.mark.parametrize(
    ("mapgen", "seed", "places"),
    [
        ("v7", SEED, [MOUNTAIN, (-386, 386)]),
        ("valleys", 2**40 + 5, [(57, 11)]),
        ("v6", 42, [(-9, -200)]),
    ],
)
def test_the_ground_is_the_real_servers(luanti_game, native, mapgen, seed, places):
    with booted(luanti_game(mapgen), seed, mapgen) as generator:
        chunks = [generator.chunk(*each) for each in places]
        previews = [generator.preview(80 * x, 80 * y, 4, 20) for x, y in places]
        assert generator.engine == native
    wanted = [(each.x, each.y, len(each.voxels) // 80) for each in chunks]
    columns = luanti.real_columns(seed, mapgen, wanted)
    for chunk, preview, real in zip(chunks, previews, columns, strict=True):
        assert chunk.floor == -112 and len(chunk.voxels) >= 400
        assert set(real[-40:].ravel()) == {"air"}
        # The game itself varies in its plants, a few of which stand in place of the ground.
        plants = [kind.name for kind in chunk.palette.kinds if kind.role == Role.PLANT]
        differing = (ours := names_of(chunk)) != real
        pairs = Counter(zip(ours[differing], real[differing], strict=True))
        assert all(a in plants or b in plants for a, b in pairs)
        assert sum(n for pair, n in pairs.items() if not {*pair} <= {*plants, "air"}) < 20

        assert np.mean(abs(preview.ground - chunk.ground[::4, ::4]) <= 2) > 0.85
        is_wet = (real[:, ::4, ::4] == "default:water_source")[113]
        assert np.mean((preview.water_depth > 0) == is_wet) > 0.9
    assert mapgen != "v7" or chunks[0].ground.max() > 300


@thorough
def test_trees_follow_seed_and_place_and_keep_their_crowns(luanti_game):
    with booted(luanti_game(), SEED) as generator:
        chunk = generator.chunk(*FOREST)
        generator.chunk(5, 5)
        assert generator.chunk(*FOREST) == chunk
    # Mapchunk 0 ends at Y = 47, and its trees reach into the one above.
    is_plant = chunk.voxel_roles == Role.PLANT
    assert is_plant[112 + 50][chunk.ground < 47].sum() > 50


@thorough
def test_capturing_again_keeps_the_world(luanti_game, tmp_path):
    shutil.copy(luanti_game() / "luanti-v7.dump", tmp_path)
    assert luanti.capture(tmp_path, "v7").endswith(", as before\n")
    first, second = (load_profile("luanti", each) for each in (luanti_game(), tmp_path))
    assert first.dump.sha256 != second.dump.sha256 and first.fingerprint == second.fingerprint


@thorough
def test_verify_passes_and_unicorn_gives_the_same(luanti_game, native):
    done = run_tgen("verify", "--profile", "luanti", "--game", luanti_game(), "--timeout", 200)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "gives the game's own result" in done.stdout
    assert re.search("the same bytes on native.* unicorn", done.stdout)


@thorough
def test_blocks_have_the_games_names_and_export_as_themselves(luanti_game):
    palette = load_profile("luanti", luanti_game()).spec.layout.palette
    kinds = {kind.name: kind for kind in palette.kinds}
    assert palette.first(Role.WATER).name == "default:water_source"
    assert kinds["default:aspen_leaves"].foliage and kinds["air"].role == Role.AIR
    for game, name, block in [
        ("luanti", "default:dirt_with_snow", "default:dirt_with_snow"),
        ("minecraft", "default:dirt_with_grass", "minecraft:grass_block[snowy=false]"),
        ("minecraft", "default:lava_source", "minecraft:lava[level=0]"),
        ("minecraft", "default:fern_1", "minecraft:fern"),
    ]:
        table = getattr(load_profile("luanti", luanti_game()).spec.export, game)
        chooser = Chooser(game, palette, table)
        assert chooser.blocks[chooser._one(kinds[name])] == block


def test_without_a_dump_it_says_to_capture(tmp_path):
    with pytest.raises(InputError, match="tgen capture --profile luanti"):
        load_profile("luanti", tmp_path)


def test_a_missing_or_other_server_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(launcher, "_FOLDERS", ())
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(InputError, match=r"not installed.*apt install minetest-server"):
        launcher.find_server()
    if not (shell := shutil.which("/bin/sh")):
        return
    (server := tmp_path / "luantiserver").write_text(f"#!{shell}\necho 'Luanti 5.10.0 (Linux)'\n")
    server.chmod(0o755)
    with pytest.raises(InputError, match=r"is version 5\.10\.0.*5\.6\.1"):
        launcher.find_server()
