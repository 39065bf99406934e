"""Previews through the workers."""

import numpy as np
import pytest

from tests.preview.profiles import HOME, SEED, demo_with
from tgen.generator import Generator, load_profile
from tgen.world import Service, Settings


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    folder = tmp_path_factory.mktemp("previews")
    raised = demo_with(folder, ('type = "i16" }', 'type = "i16", offset = 100 }'), name="raised")
    with Service(Settings.load(profile=["demo", raised], store=folder / "s", workers=2)) as service:
        yield service


def test_a_worlds_preview_is_its_generators_and_stores_nothing(service):
    world, asked = service.world(), (HOME, HOME, 70, 600, 3)
    with Generator(load_profile("demo"), SEED) as generator:
        expected = generator.preview(*asked, landmarks=True)

    preview = world.preview(*asked, landmarks=True)

    assert preview.landmarks == expected.landmarks == world.landmarks(HOME, HOME, 42_000, 210) != ()
    assert np.array_equal(preview.colours, expected.colours)
    assert np.array_equal(preview.layers["water"].values, expected.layers["water"].values)
    assert service.stats().generated == 0 and not service.store.world_keys()


def test_previews_come_in_the_order_asked_for(service):
    asked = [(HOME, HOME + n, 1, 100 if n % 3 == 0 else 1, 30) for n in range(20)]
    assert [tuple(each.lattice) for each in service.world().previews(asked)] == asked


def test_profiles_that_share_their_chunks_do_not_share_a_preview(service):
    plain, raised = service.world("demo"), service.world("raised")
    assert plain.key() == raised.key()
    heights = [world.preview(HOME, HOME, 1, 1).ground.item() for world in (plain, raised, plain)]
    assert heights[0] == heights[1] - 100 == heights[2]
