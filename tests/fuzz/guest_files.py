"""A guest's files: odd names, modes, formats and contents, through the C runtime's functions."""

from contextlib import contextmanager

from tests.fuzz.mutation import ODD_NUMBERS, ODD_TEXT, spliced
from tgen.emulator import FaultKind, GuestFault, Machine

_TEXTS = {
    "name": [
        "a.ini",
        "a.ini",
        "A.INI",
        "d",
        "d/b",
        "d\\..\\b",
        "C:\\game\\d",
        "..",
        "*.*",
        "d/*",
        "\\",
    ],
    "mode": ["r", "rb", "w+", "r+b", "a+", "wx", "at"],
    "word": ["land", "sea", "level", " ", ""],
    "scan": ["%d %f", "%9s%n", "%*[^=]=%lli", "%3c %lf", "%7[]a-z]", "%x%%%hhd"],
}
_CONTENT = "\ufeff[land]\r\nsea = -0x1f ; x\nlevel='1e999'\r\n\x1a[\n=\n12 0.5e-3 nan(1) 0x.8p1\n"
# Each argument: a kind of text, the open `stream` or `handle`, a `buffer`, or a number.
_CALLS = [
    *(
        "fopen name mode",
        "fopen name mode",
        "_wfopen wide_name wide_mode",
        "freopen name mode stream",
    ),
    *("fread buffer 1 size stream", "fwrite buffer 1 size stream", "fgets buffer size stream"),
    *("fseek stream any few", "ftell stream", "fflush stream", "ungetc any stream", "fgetc stream"),
    *("fscanf stream scan" + " buffer" * 80, "fputs word stream", "rewind stream"),
    *("remove name", "rename name name", "_mkdir name", "_rmdir name", "_chdir name"),
    *("_stat name buffer", "_getcwd buffer size"),
    *("CreateFileA name 0xC0000000 3 0 few 0 0", "CreateFileW wide_name any few 0 few 0x80 0"),
    *("ReadFile handle buffer size buffer 0", "WriteFile handle buffer size buffer 0"),
    *("SetFilePointer handle any 0 few", "SetEndOfFile handle", "CloseHandle handle"),
    *("MoveFileExW wide_name wide_name few", "GetFullPathNameW wide_name size buffer buffer"),
    *(
        "FindFirstFileW wide_name buffer",
        "FindFirstFileA name buffer",
        "FindNextFileA handle buffer",
    ),
    *(
        "GetPrivateProfileStringA word word word buffer size name",
        "GetPrivateProfileIntA word word any name",
    ),
    *(
        "GetPrivateProfileStringW 0 0 0 buffer size wide_name",
        "GetPrivateProfileStringA word 0 0 buffer size name",
    ),
]
_GIVES = {"stream": ("fopen", "_wfopen", "freopen"), "handle": ("CreateFile", "FindFirst")}
_MAY_END_IT = {FaultKind.HOST_LIMIT, FaultKind.ABORT, FaultKind.UNIMPLEMENTED_IMPORT}


def _encoded(rng, text, *, wide):
    text = spliced(rng, text, ODD_TEXT) if rng.random() < 0.3 else text
    return f"{text}\0".encode("utf-16-le" if wide else "utf-8", "surrogatepass")


@contextmanager
def calls():
    with Machine() as machine:
        buffer, texts = machine.alloc(1 << 20), machine.alloc(1 << 20)
        snapshot = machine.snapshot()
        functions = {name: machine.runtime.export(name) for name, *_ in map(str.split, _CALLS)}

        def argument(rng, kind, place, held):
            if (plain := kind.removeprefix("wide_")) in _TEXTS:
                at = texts + (place << 16)
                machine.write(
                    at, _encoded(rng, rng.choice(_TEXTS[plain]), wide=plain != kind)[-60000:]
                )
                return at
            choices = {"any": ODD_NUMBERS, "few": range(6), "size": (0, 1, 2, 5, 300, 5000)}
            if kind in choices:
                return rng.choice(choices[kind]) % 2**32
            return held[kind] if kind in held else int(kind, 0)

        def some_calls(rng):
            """Every pointer is good, so no call may crash."""
            machine.restore(snapshot)
            machine.add_file("a.ini", _encoded(rng, _CONTENT, wide=rng.random() < 0.3))
            held = {"buffer": buffer, "stream": 0, "handle": 0}
            for name, *kinds in map(str.split, rng.choices(_CALLS, k=40)):
                if "stream" in kinds and not held["stream"]:
                    continue
                values = [argument(rng, kind, at, held) for at, kind in enumerate(kinds)]
                convention = "stdcall" if name[0].isupper() else "cdecl"
                try:
                    with machine.time_limit(10):
                        result = machine.call(functions[name], *values, convention=convention)
                except GuestFault as fault:
                    assert fault.kind in _MAY_END_IT, f"{name}: {fault}"
                    return fault.kind.value
                held |= {kind: result for kind, names in _GIVES.items() if name.startswith(names)}
            return "ran"

        yield some_calls
