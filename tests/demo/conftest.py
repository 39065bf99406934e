from functools import cache

import pytest

from tests.demo.oracle import build_oracle, oracle_chunks


@pytest.fixture(scope="session")
def oracle(tmp_path_factory):
    """oracle(x, y, seed) is a host-made chunk. Overflow or a wild index stops the program."""
    program = tmp_path_factory.mktemp("oracle") / "oracle"
    checks = "-fsanitize=signed-integer-overflow,integer-divide-by-zero,shift,bounds"
    build_oracle(program, checks, "-fsanitize-undefined-trap-on-error")

    @cache
    def chunk(x, y, seed=26879):
        return oracle_chunks(program, seed, [(x, y)])[0]

    return chunk
