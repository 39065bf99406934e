from datetime import UTC, datetime, timedelta

import pytest

from tgen.emulator import FaultKind
from tgen.emulator.windows.addresses import THREAD_BLOCK
from tgen.emulator.windows.runtime.host import answers_to

END_OF_CHAIN = 0xFFFF_FFFF


def test_the_libraries_that_the_runtime_answers_to():
    for name in ("msvcrt.dll", "MSVCR70.DLL", "msvcp140", "VCRUNTIME140D.dll", "ucrtbase.dll"):
        assert answers_to(name)
    for name in ("user32.dll", "msvcrtx.dll", "SDL3.dll", "ws2_32.dll"):
        assert not answers_to(name)


def test_initializer_tables(crt):
    one, two, fails = (crt.guest.export(name) for name in ("one", "two", "three_fails"))
    table, digits = crt.put_words(two, 0, fails, one, two), crt.guest.export("digits")
    crt("_initterm", table, table + 16)
    assert crt.word(digits) == 231
    assert (crt("_initterm_e", table, table + 20), crt.word(digits)) == (33, 23123)
    assert (crt("_initterm_e", table + 12, table + 20), crt.word(digits)) == (0, 2312312)


# Each call also checks that the function pops what its convention says.
@pytest.mark.parametrize(
    ("names", "arguments", "result"),
    [
        ("atexit _crt_atexit __cxa_atexit _initialize_onexit_table", [0x1234], 0),
        ("_register_onexit_function _configure_narrow_argv _callnewh", [0x1234], 0),
        ("_initialize_narrow_environment _encoded_null IsDebuggerPresent", [], 0),
        ("_execute_onexit_table _register_thread_local_exe_atexit_callback", [0x1234], 0),
        ("_cexit _c_exit _initialize_wide_environment _crt_debugger_hook", [], 0),
        ("__set_app_type _set_app_type _set_new_mode _configure_wide_argv", [1], 0),
        ("__setusermatherr __crtSetUnhandledExceptionFilter", [0x1234], 0),
        ("?uncaught_exception@std@@YA_NXZ ?uncaught_exceptions@std@@YAHXZ", [], 0),
        ("__uncaught_exception __uncaught_exceptions ___lc_codepage_func", [], 0),
        ("_XcptFilter __CppXcptFilter _seh_filter_dll _seh_filter_exe", [0xC0000005, 0], 0),
        ("UnhandledExceptionFilter __crtUnhandledException", [0], 0),
        ("setvbuf setbuf _lock_file _unlock_file", [0, 0, 0, 0], 0),
        ("HeapSetInformation", [0, 1, 0, 0], 1),
        ("SetConsoleCtrlHandler", [0x1234, 1], 1),
        ("SetHandleCount", [32], 32),
        ("GetConsoleCP GetConsoleOutputCP", [], 437),
        ("GetUserDefaultLCID", [], 0x409),
        ("__crtGetShowWindowMode", [], 10),
        ("_lock _unlock _Mtx_init_in_situ _Mtx_lock _Mtx_unlock _Mtx_destroy_in_situ", [8], 0),
        ("_onexit __dllonexit _encode_pointer _decode_pointer", [0x1234], 0x1234),
        ("EncodePointer DecodePointer", [0x1234], 0x1234),
        ("InitializeCriticalSection EnterCriticalSection TryEnterCriticalSection", [b""], 1),
        ("LeaveCriticalSection DeleteCriticalSection DisableThreadLibraryCalls", [b""], 1),
        ("InitializeSRWLock AcquireSRWLockExclusive ReleaseSRWLockExclusive", [b""], 1),
        ("AcquireSRWLockShared ReleaseSRWLockShared", [b""], 1),
        ("InitializeConditionVariable WakeConditionVariable WakeAllConditionVariable", [b""], 1),
        ("InitializeCriticalSectionAndSpinCount", [b"", 4000], 1),
        ("InitializeCriticalSectionEx", [b"", 4000, 0], 1),
        ("IsProcessorFeaturePresent", [10], 0),
        ("GetCurrentProcess", [], -1),
        ("GetCurrentThread", [], -2),
    ],
)
def test_functions_with_one_answer(crt, names, arguments, result):
    for name in names.split():
        assert crt.signed(name, *arguments) == result, name


def test_waiting_for_another_thread_is_a_fault_rather_than_a_hang(crt):
    assert "another thread" in crt.fault("SleepConditionVariableCS", b"", b"", -1).cause


def test_ids_agree_with_the_thread_block(crt):
    ids = crt("GetCurrentProcessId"), crt("GetCurrentThreadId")
    assert ids == crt.unpack("II", THREAD_BLOCK + 0x20)


def test_small_pieces_of_state(crt):
    crt("SetLastError", 123)
    assert crt("GetLastError") == 123
    assert [crt("SetUnhandledExceptionFilter", each) for each in (5, 6)] == [0, 5]
    head = crt.put(b"\xff" * 9)
    crt("InitializeSListHead", head)
    assert crt.read(head, 9) == bytes(8) + b"\xff"
    first, second = crt.put(bytes(4)), crt.put(bytes(4))
    assert [crt("InterlockedPushEntrySList", head, each) for each in (first, second)] == [0, first]
    assert [crt("InterlockedFlushSList", head) for _ in range(2)] == [second, 0]
    assert [crt("signal", 2, each) for each in (5, 6)] == [0, 5]
    assert [crt("_configthreadlocale", each) for each in (1, 0)] == [2, 1]
    for name in ("___lc_handle_func", "___lc_locale_name_func"):
        assert crt.read(crt(name), 24) == bytes(24)


def test_interlocked_operations(crt):
    at = crt.put_words(10)
    for name, arguments, result, after in [
        ("InterlockedIncrement", [], 11, 11),
        ("InterlockedDecrement", [], 10, 10),
        ("InterlockedExchangeAdd", [5], 10, 15),
        ("InterlockedExchange", [7], 15, 7),
        ("InterlockedCompareExchange", [1, 8], 7, 7),
        ("InterlockedCompareExchange", [1, 7], 7, 1),
    ]:
        assert (crt(name, at, *arguments), crt.word(at)) == (result, after)


@pytest.mark.parametrize(
    ("take", "get", "put", "give"),
    [
        (["TlsAlloc"], "TlsGetValue", "TlsSetValue", "TlsFree"),
        (["FlsAlloc", 0], "FlsGetValue", "FlsSetValue", "FlsFree"),
    ],
)
def test_thread_slots(crt, take, get, put, give):
    slots = list(iter(lambda: crt.signed(*take), -1))
    assert len(set(slots)) == len(slots) >= 64  # Windows' guarantee
    first, second, *_ = slots
    assert (crt(put, first, 11), crt(put, second, 22)) == (1, 1)
    assert (crt(get, first), crt(get, second)) == (11, 22)
    assert (crt(give, first), crt(give, first)) == (1, 0)
    assert (crt(*take), crt(get, first)) == (first, 0)
    assert (crt(put, 5000, 1), crt(get, 5000), crt("GetLastError")) == (0, 0, 87)


def test_every_clock_stands_at_the_same_moment(crt):
    moment, out = datetime(2013, 7, 2, tzinfo=UTC), crt.put(bytes(8))
    crt("Sleep", 100_000)
    for name, code in [("time", "i"), ("_time32", "i"), ("_time64", "q")]:
        assert crt(name, 0) == crt(name, out) == crt.unpack(code, out)[0] == moment.timestamp()
    for name in ("GetSystemTimeAsFileTime", "GetSystemTimePreciseAsFileTime"):
        crt(name, out := crt.put(bytes(8)))
        since_1601 = timedelta(microseconds=crt.unpack("Q", out)[0] // 10)
        assert datetime(1601, 1, 1, tzinfo=UTC) + since_1601 == moment
    assert crt("QueryPerformanceFrequency", out) == 1
    (frequency,) = crt.unpack("Q", out)
    assert crt("QueryPerformanceCounter", out) == 1
    assert crt.unpack("Q", out) == (60 * frequency,)
    assert crt("GetTickCount64", returns="u64") == 60_000
    assert {crt(name) for name in ("clock", "GetTickCount", "timeGetTime")} == {60_000}


def test_looking_up_modules_and_functions(crt):
    assert crt("GetModuleHandleA", rb"C:\Game\CRT") == crt.guest.base
    assert crt("GetModuleHandleA", b"libgcc_s_dw2-1.dll") == 0
    kernel = crt("GetModuleHandleW", "kernel32.dll")
    found = crt("GetProcAddress", kernel, b"GetTickCount64")
    assert crt.machine.call(found, returns="u64") == 60_000
    assert crt("GetProcAddress", kernel, b"CreateProcessA") == 0
    assert crt("GetProcAddress", crt.guest.base, 1) == crt.guest.export(1)


def test_longjmp_returns_to_setjmp_and_mends_the_exception_chain(crt):
    assert [crt("jump_back", value) for value in (7, 0)] == [7, 1], "_setjmp3 longjmp"
    assert crt.word(crt.guest.export("digits")) == 2 * 6  # each frame was told that it was left
    assert crt.word(THREAD_BLOCK) == END_OF_CHAIN
    buffer = crt.put(bytes(64))
    assert (crt("_setjmp", buffer), crt.word(buffer + 24)) == (0, END_OF_CHAIN)


def test_visual_cpp_6_prologue(crt):
    out = crt.put(bytes(20))
    crt("use_prolog", out)
    assert crt.unpack("5I", out) == (END_OF_CHAIN, 0x12345678, 0xFFFF_FFFF, 12, 12), "_EH_prolog"


def test_cpp_helpers(crt):
    this, text = crt.put(bytes(12)), crt.put(b"steep")
    method = {"convention": "thiscall", "this": this}
    assert crt("??0_Lockit@std@@QAE@H@Z", 0, **method) == this
    crt("??1_Lockit@std@@QAE@XZ", **method)
    crt("?_Orphan_all@_Container_base0@std@@QAEXXZ", **method)
    assert crt.read(this, 12) == bytes(12)
    assert crt("??0exception@std@@QAE@ABQBD@Z", crt.put_words(text), **method) == this
    what = {"name": "?what@exception@std@@UBEPBDXZ", **method}
    assert crt(**what) != text and crt.text(crt(**what)) == b"steep"
    crt("__std_exception_destroy", this + 4)
    assert crt("??0exception@std@@QAE@XZ", **method) == this
    assert crt.text(crt(**what)) == b"Unknown exception"
    assert crt("??0exception@std@@QAE@ABQBDH@Z", crt.put_words(text + 1), 1, **method) == this
    crt("__std_exception_copy", this + 4, this)
    assert crt.text(crt.word(this)) == b"teep"
    guard = crt.put(bytes(8))
    assert crt("__cxa_guard_acquire", guard) == 1
    crt("__cxa_guard_release", guard)
    assert crt("__cxa_guard_acquire", guard) == 0


ABORT, THROW = FaultKind.ABORT, FaultKind.CPP_EXCEPTION


@pytest.mark.parametrize(
    ("names", "arguments", "kind", "words"),
    [
        ("abort", [], ABORT, "called abort"),
        ("terminate ?terminate@@YAXXZ _ZSt9terminatev", [], ABORT, "std::terminate"),
        ("_purecall __cxa_pure_virtual", [], ABORT, "pure virtual"),
        ("_invalid_parameter_noinfo _invalid_parameter_noinfo_noreturn", [], ABORT, "checks"),
        ("_invoke_watson", [], ABORT, "checks"),
        ("_amsg_exit", [25], ABORT, "R6025"),
        ("_assert", [b"z > 0\n", b"a.c", 12], ABORT, "assertion z > 0? on line 12"),
        ("_wassert", ["z > 0", "a.c", 12], ABORT, "assertion z > 0 on line 12"),
        ("RaiseException", [0xC0000094, 0, 0, 0], ABORT, "0xc0000094"),
        ("TerminateProcess", [-1, 0xC0000409], ABORT, "status 0xc0000409"),
        ("ExitThread _endthreadex", [0], FaultKind.EXIT, "first thread"),
        ("exit _exit ExitProcess", [-3], FaultKind.EXIT, "status -3"),
        ("_CxxThrowException", [0, 0], THROW, "threw an exception"),
        ("RaiseException", [0xE06D7363, 1, 3, bytes(12)], THROW, "threw an exception"),
        ("?_Xlength_error@std@@YAXPBD@Z _ZSt20__throw_length_errorPKc", [b"v"], THROW, "error (v)"),
        (
            "?_Xout_of_range@std@@YAXPBD@Z _ZSt24__throw_out_of_range_fmtPKcz",
            [b"v"],
            THROW,
            "range",
        ),
        ("?_Xinvalid_argument@std@@YAXPBD@Z", [b"v"], THROW, "std::invalid_argument (v)"),
        ("?_Xoverflow_error@std@@YAXPBD@Z", [b"v"], THROW, "std::overflow_error (v)"),
        ("?_Xruntime_error@std@@YAXPBD@Z", [b"v"], THROW, "std::runtime_error (v)"),
        ("?_Xbad_function_call@std@@YAXXZ", [], THROW, "std::bad_function_call"),
        ("?_Xbad_alloc@std@@YAXXZ _ZSt17__throw_bad_allocv", [], THROW, "std::bad_alloc"),
    ],
)
def test_ways_to_give_up(crt, names, arguments, kind, words):
    for name in names.split():
        fault = crt.fault(name, *arguments)
        assert fault.kind == kind and words in fault.cause, name


def test_a_mingw_throw_names_its_type(crt):
    fault = crt.fault("__cxa_throw", 0, crt.put_words(0, crt.put(b"St13runtime_error")), 0)
    assert fault.kind == THROW and "St13runtime_error" in fault.cause
    assert "libstdc++-6.dll" in fault.cause and "[[library]]" in fault.cause
