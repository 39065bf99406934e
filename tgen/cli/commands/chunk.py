"""`tgen chunk`: one chunk, to a file."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tgen.cli.inputs import inputs_of
from tgen.cli.options import Post, X, Y, with_settings

if TYPE_CHECKING:
    from tgen.world import Settings

Output = Annotated[
    Path,
    typer.Option(
        "--output",
        "-o",
        metavar="FILE",
        help="The extension picks the format: .json .npz .png .r16 .tgc .vox .qb .glb .tmj",
    ),
]


@with_settings()
def chunk(
    context: typer.Context, x: X, y: Y, output: Output, settings: "Settings", post: Post = None
) -> None:
    """Write one chunk to a file."""
    from tgen import formats
    from tgen.files import protect_inputs
    from tgen.world import Service

    extension = formats.format_of(output)  # A wrong one should not cost a generation.
    with Service(settings) as service:
        formats.check_format(extension, is_level=bool(service.world().profile.level))
        protect_inputs([output], inputs_of(context, service))
        formats.save(service.world().chunk(x, y, post=post), output)
