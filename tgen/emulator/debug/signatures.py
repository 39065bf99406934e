"""The C runtime's signatures, for decoding its calls in a trace."""

from typing import Literal, NamedTuple

Place = Literal["stack", "sse", "x87"]


class Signature(NamedTuple):
    parameters: tuple[tuple[str, str], ...]
    """Each one's name and kind, as for a shim. One called `this` is in ECX."""
    returns: str
    place: Place = "stack"
    """Where floating-point arguments travel."""


_KINDS = {
    "i": "i32",
    "u": "u32",
    "p": "pointer",
    "s": "string",
    "w": "wide string",
    "q": "i64",
    "Q": "u64",
    "f": "f32",
    "d": "f64",
    "": "void",
}

# Parameters > result | names. A name that is not here takes the line of another name for its code.
_TABLE = """
>                                     | ?_Orphan_all@_Container_base0@std@@QAEXXZ _EH_prolog
>                                     | ??1_Lockit@std@@QAE@XZ
> i                                   | rand clock GetCurrentProcess GetCurrentThread
> i                                   | IsDebuggerPresent _initialize_narrow_environment
> i                                   | ___mb_cur_max_func ?uncaught_exception@std@@YA_NXZ
> u                                   | GetLastError GetCurrentProcessId GetCurrentThreadId TlsAlloc
> Q                                   | GetTickCount64
> p                                   | _errno __pctype_func __iob_func GetProcessHeap _encoded_null
size:u > p                            | malloc _callnewh
count:u size:u > p                    | calloc
size:u alignment:u > p                | _aligned_malloc
block:p size:u > p                    | realloc _expand
block:p >                             | free _aligned_free
block:p > u                           | _msize
block:p > p                           | LocalFree
to:p from:p size:u > p                | memcpy memmove
to:p room:u from:p size:u > i         | memmove_s
to:p value:i size:u > p               | memset
in:p value:i size:u > p               | memchr
a:p b:p size:u > i                    | memcmp
text:s > u                            | strlen
text:s limit:u > u                    | strnlen
text:s > p                            | _strdup _strlwr _strupr
name:s > p                            | getenv
a:s b:s > i                           | strcmp _stricmp
a:s b:s limit:u > i                   | strncmp _strnicmp
to:p from:s > p                       | strcpy strcat
to:p from:s limit:u > p               | strncpy strncat
to:p room:u from:s > i                | strcpy_s strcat_s
to:p room:u from:s limit:u > i        | strncpy_s
text:s c:i > p                        | strchr strrchr
text:s part:s > p                     | strstr
text:s set:s > p                      | strpbrk strtok
text:s set:s rest:p > p               | strtok_s
text:s set:s > u                      | strspn strcspn
text:w > u                            | wcslen
a:w b:w > i                           | wcscmp
a:w b:w limit:u > i                   | wcsncmp
to:p from:w > p                       | wcscpy wcscat
c:i > i                               | isalnum isalpha iscntrl isdigit isgraph islower isprint
c:i > i                               | ispunct isspace isupper isxdigit tolower toupper putchar
c:i classes:u > i                     | _isctype
category:i name:s > s                 | setlocale
n:i > i                               | abs _configure_narrow_argv
n:q > q                               | llabs
a:i b:i > i                           | div
text:s > i                            | atoi puts
text:s > q                            | atoll
text:s > d                            | atof
text:s end:p > d                      | strtod
text:s end:p base:i > i               | strtol
text:s end:p base:i > u               | strtoul
text:s end:p base:i > q               | strtoll
text:s end:p base:i > Q               | strtoull
n:i to:p base:i > s                   | _itoa
items:p count:u size:u order:p >      | qsort
key:p items:p count:u size:u > p      | bsearch
seed:u >                              | srand
x:d > d                               | acosh asinh atanh expm1 log1p fabs
x:d out:p > d                         | frexp modf
x:d exponent:i > d                    | scalbn
x:d > i                               | lrint lround _finite _isnan _dclass
x:f > i                               | lrintf lroundf _fdclass
x:p > i                               | _dtest _fdtest
wanted:p mask:p > p                   | _controlfp
now:p wanted:p mask:p > i             | _controlfp_s
format:s > i                          | printf vprintf
to:p format:s > i                     | sprintf vsprintf fprintf vfprintf
to:p room:u format:s > i              | sprintf_s vsprintf_s _snprintf _vsnprintf
to:p room:u limit:u format:s > i      | _snprintf_s _vsnprintf_s
options:Q to:p format:s > i           | __stdio_common_vfprintf
options:Q to:p room:u format:s > i    | __stdio_common_vsprintf __stdio_common_vsprintf_s
options:Q to:p room:u n:u text:s > i  | __stdio_common_vsnprintf_s
text:s file:p > i                     | fputs
c:i file:p > i                        | fputc
data:p size:u count:u file:p > u      | fwrite
file:p > i                            | fflush
index:u > p                           | __acrt_iob_func TlsGetValue
text:s >                              | OutputDebugStringA
first:p end:p >                       | _initterm
first:p end:p > i                     | _initterm_e
function:p > i                        | atexit _crt_atexit __cxa_atexit
function:p > p                        | _onexit __dllonexit SetUnhandledExceptionFilter
function:p > u                        | FlsAlloc
table:p > i                           | _initialize_onexit_table _register_onexit_function
pointer:p > p                         | _encode_pointer _decode_pointer EncodePointer
lock:i >                              | _lock _unlock
lock:p >                              | EnterCriticalSection _Mtx_init_in_situ _Mtx_destroy_in_situ
lock:p >                              | InitializeCriticalSection LeaveCriticalSection
lock:p >                              | DeleteCriticalSection InitializeSRWLock
lock:p >                              | AcquireSRWLockExclusive ReleaseSRWLockExclusive
lock:p >                              | AcquireSRWLockShared ReleaseSRWLockShared
variable:p >                          | InitializeConditionVariable WakeConditionVariable
variable:p >                          | WakeAllConditionVariable
lock:p > i                            | TryEnterCriticalSection _Mtx_lock _Mtx_unlock
lock:p spins:u > i                    | InitializeCriticalSectionAndSpinCount
lock:p spins:u flags:u > i            | InitializeCriticalSectionEx
variable:p lock:p ms:u > i            | SleepConditionVariableCS
guard:p > i                           | __cxa_guard_acquire
guard:p >                             | __cxa_guard_release
buffer:p > i                          | _setjmp
buffer:p value:i >                    | longjmp
from:p to:p >                         | __std_exception_copy
this:p text:p > p                     | ??0exception@std@@QAE@ABQBD@Z ??0exception@std@@QAE@ABQBDH@Z
this:p kind:i > p                     | ??0_Lockit@std@@QAE@H@Z
out:p >                               | GetSystemTimeAsFileTime InitializeSListHead
out:p > i                             | _time32 QueryPerformanceCounter QueryPerformanceFrequency
out:p > q                             | _time64
ms:u >                                | Sleep
error:u >                             | SetLastError
feature:u > i                         | IsProcessorFeaturePresent
module:p > i                          | DisableThreadLibraryCalls
at:p > i                              | InterlockedIncrement InterlockedDecrement
at:p value:i > i                      | InterlockedExchange InterlockedExchangeAdd
at:p value:i expected:i > i           | InterlockedCompareExchange
index:u > i                           | TlsFree
index:u value:p > i                   | TlsSetValue
flags:u initial:u largest:u > p       | HeapCreate
heap:p flags:u size:u > p             | HeapAlloc
heap:p flags:u block:p > u            | HeapFree HeapSize
heap:p flags:u block:p size:u > p     | HeapReAlloc
flags:u size:u > p                    | LocalAlloc
at:p size:u type:p rights:p > p       | VirtualAlloc
at:p size:u type:p > i                | VirtualFree
"""
_UNARY = "acos asin atan cbrt ceil cos cosh exp exp2 floor log log10 log2 rint round sin sinh sqrt"
_MATHS = dict.fromkeys(f"{_UNARY} tan tanh trunc".split(), "x") | dict.fromkeys(
    ("atan2", "copysign", "fmax", "fmin", "fmod", "hypot", "pow"), "ab"
)


def _read_table() -> dict[str, Signature]:
    signatures = {"_ftol": Signature((("x", "f64"),), "i64", "x87")}
    for line in _TABLE.strip().splitlines():
        shape, names = line.split("|")
        parameters, result = shape.split(">")
        typed = tuple((each[:-2], _KINDS[each[-1]]) for each in parameters.split())
        signatures |= dict.fromkeys(names.split(), Signature(typed, _KINDS[result.strip()]))
    forms: tuple[tuple[str, str, Place], ...] = (
        ("{}", "f64", "stack"),
        ("{}f", "f32", "stack"),
        ("_CI{}", "f64", "x87"),
        ("__libm_sse2_{}", "f64", "sse"),
        ("__libm_sse2_{}f", "f32", "sse"),
        ("_libm_sse2_{}_precise", "f64", "sse"),
    )
    for name, letters in _MATHS.items():
        for form, kind, place in forms:
            typed = tuple((letter, kind) for letter in letters)
            signatures[form.format(name)] = Signature(typed, kind, place)
    return signatures


SIGNATURES = _read_table()
