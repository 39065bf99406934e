"""Memory dumps. Most routes are plain functions, so their file work gets a thread."""

from typing import Annotated, Any

from fastapi import Body, Depends, Path, Query, Request, Response
from fastapi.responses import FileResponse
from pydantic import BaseModel, BeforeValidator, Field, StrictBool, StrictInt, WithJsonSchema

from tgen import limits
from tgen.dumps import Dumps
from tgen.dumps.folder import DumpInfo
from tgen.profile.schema.seeds import read_seed
from tgen_api.access import operator_router
from tgen_api.dependencies import ServiceDep
from tgen_api.hangups import wait_for
from tgen_api.problems import problems
from tgen_api.routes.bodies import WorldChoice

router = operator_router("/v1/debug/dumps", "debug", problems(401, 422))

_BINARY = "application/octet-stream"


def _dumps(request: Request) -> Dumps:
    dumps: Dumps = request.app.state.dumps
    return dumps


def _bytes_of(description: str) -> dict[int | str, dict[str, Any]]:
    return {200: {"description": description, "content": {_BINARY: {}}}, **problems(404)}


DumpsDep = Annotated[Dumps, Depends(_dumps)]
DumpId = Annotated[str, Path(description="The dump's `id`.", max_length=64)]
Number = Annotated[
    int,
    Field(ge=0, lt=2**32),
    BeforeValidator(lambda given: read_seed(given) if isinstance(given, str) else given),
    WithJsonSchema({"type": "string", "pattern": "^(0[xX][0-9a-fA-F]+|[0-9]+)$"}),
]


class NewDump(WorldChoice):
    x: StrictInt = Field(description="In chunks.")
    y: StrictInt = Field(description="In chunks.")
    raw_heap: StrictBool = Field(False, description="Also keep the heap as a raw image.")


class DumpList(BaseModel):
    dumps: list[DumpInfo]


class Instruction(BaseModel):
    address: int = Field(examples=[0x401000])
    code: str = Field(description="Its bytes, in hexadecimal.", examples=["89e5"])
    text: str = Field(examples=["mov ebp, esp"])


class Disassembly(BaseModel):
    instructions: list[Instruction]


@router.post("", status_code=201, responses=problems(400, 404, 413, 500, 503, 507))
async def create_dump(
    new: Annotated[NewDump, Body(examples=[{"x": 32803, "y": 32803}])],
    service: ServiceDep,
    dumps: DumpsDep,
    request: Request,
    response: Response,
) -> DumpInfo:
    """Generate a chunk, then dump the guest's memory. After a fault, dump the faulting state."""
    world = service.backend.guest(*new.choice(service)).world
    dump = await wait_for(request, dumps.create, service.backend, world, new.x, new.y, new.raw_heap)
    response.headers["Location"] = request.url_for("get_dump", id=dump.id).path
    return dump


@router.get("")
def list_dumps(dumps: DumpsDep) -> DumpList:
    """Newest first."""
    return DumpList(dumps=dumps.list())


@router.get("/{id}", response_class=Response, responses=_bytes_of("A Windows minidump."))
def get_dump(id: DumpId, dumps: DumpsDep) -> Response:
    """The dump holds the program's code, so it is not for public sharing."""
    return FileResponse(dumps.path(id), media_type=_BINARY, filename=f"{id}.dmp")


@router.delete("/{id}", status_code=204, responses=problems(404))
def delete_dump(id: DumpId, dumps: DumpsDep) -> None:
    dumps.delete(id)


@router.get("/{id}/heap", response_class=Response, responses=_bytes_of("The heap's bytes."))
def get_heap(id: DumpId, dumps: DumpsDep) -> Response:
    """The raw heap of a dump made with `raw_heap`. Its first byte lay at `heap_address`."""
    name = f"{id}-heap-at-{dumps.info(id).heap_address:#x}.bin"
    return FileResponse(dumps.heap_path(id), media_type=_BINARY, filename=name)


@router.get("/{id}/memory", response_class=Response, responses=_bytes_of("The range's bytes."))
def get_memory(
    id: DumpId,
    dumps: DumpsDep,
    address: Annotated[Number, Query(description="Decimal or 0x…", examples=["0x400000"])],
    size: Annotated[Number, Query(description=f"At most {limits.MEMORY_RANGE_BYTES:,}.")] = 256,
) -> Response:
    return Response(dumps.read_memory(id, address, size), media_type=_BINARY)


@router.get("/{id}/disassembly", responses=problems(404))
def get_disassembly(
    id: DumpId,
    dumps: DumpsDep,
    address: Annotated[
        Number | None, Query(description="Default: the fault, or else the entry point.")
    ] = None,
    count: Annotated[int, Query(description="How many instructions.", ge=1)] = 32,
) -> Disassembly:
    return Disassembly(
        instructions=[
            Instruction(address=line.address, code=line.code.hex(), text=line.text)
            for line in dumps.disassemble(id, address, count)
        ]
    )
