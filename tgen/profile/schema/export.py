"""A profile's `[export]`: a game's block for each of the world's. docs/games.md explains it."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field

from tgen import limits
from tgen.formats.game_blocks import SPELLINGS
from tgen.profile.schema.fields import Table
from tgen.profile.schema.layout_tables import Name


def _block_of(game: str, example: str) -> AfterValidator:
    def check(text: str) -> str:
        block = "".join(text.lower().split() if game == "minecraft" else text.split())
        if not re.fullmatch(SPELLINGS[game], block, re.ASCII):
            raise ValueError(f'give a block as the game spells it, such as "{example}".')
        return block

    return AfterValidator(check)


class ExportTables(Table):
    minecraft: dict[str, Annotated[Name, _block_of("minecraft", "oak_log[axis=y]")]] = Field(
        {}, max_length=limits.TABLE_BLOCKS
    )
    luanti: dict[str, Annotated[Name, _block_of("luanti", "default:stone")]] = Field(
        {}, max_length=limits.TABLE_BLOCKS
    )


class BlockFile(Table):
    """What `tgen export --blocks` takes."""

    export: ExportTables
