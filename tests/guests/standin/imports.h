// What the stand-in imports, under the names that Visual C++ 2012 gives them.
#pragma once

typedef unsigned char u8;
typedef unsigned u32;
typedef long long i64;

#define IMPORT extern "C" __declspec(dllimport)
#define NAMED(name) __asm__(name)
#define C "DU?$char_traits@D@std@@"
#define W "_WU?$char_traits@_W@std@@"

IMPORT void *malloc(u32), free(void *), *memcpy(void *, const void *, u32);
IMPORT void *memset(void *, int, u32), *memmove(void *, const void *, u32);
IMPORT int rand(), _beginthread(void (*)(void *), u32, void *), _setjmp3(void *, int);
IMPORT int fseek(void *, long, int), fclose(void *);
IMPORT u32 fwrite(const void *, u32, u32, void *);
IMPORT void srand(u32), abort();
IMPORT double __vectorcall _libm_sse2_sqrt_precise(double);
IMPORT void *allocate(u32) NAMED("??2@YAPAXI@Z");
IMPORT void release(void *) NAMED("??3@YAXPAX@Z");

IMPORT int __stdcall InitializeCriticalSectionAndSpinCount(void *, u32);
IMPORT void __stdcall EnterCriticalSection(void *);
IMPORT void __stdcall LeaveCriticalSection(void *);
IMPORT int __stdcall IsProcessorFeaturePresent(u32);
IMPORT void *__stdcall EncodePointer(void *);
IMPORT long __stdcall InterlockedCompareExchange(long *, long, long);
IMPORT int __stdcall WSAStartup(u32, void *);

// Nothing supplies these. They must not stop the program from loading.
IMPORT int __stdcall accept(int, void *, int *);
IMPORT void *__stdcall CreateWindowStationA(const char *, u32, u32, void *);
IMPORT void *init_locale(bool) NAMED("?_Init@locale@std@@CAPAV_Locimp@12@_N@Z");
IMPORT u8 cout[] NAMED("?cout@std@@3V?$basic_ostream@" C "@1@A");

#define METHOD(name, symbol, ...) \
    IMPORT void *__thiscall name(void *__VA_OPT__(, ) __VA_ARGS__) NAMED(symbol)

METHOD(ios_new, "??0?$basic_ios@" C "@std@@IAE@XZ");
METHOD(wios_new, "??0?$basic_ios@" W "@std@@IAE@XZ");
METHOD(buffer_new, "??0?$basic_streambuf@" C "@std@@IAE@XZ");
METHOD(wbuffer_new, "??0?$basic_streambuf@" W "@std@@IAE@XZ");
METHOD(istream_new, "??0?$basic_istream@" C "@std@@QAE@PAV?$basic_streambuf@" C "@1@_N@Z", void *,
       bool, int);
METHOD(iostream_new, "??0?$basic_iostream@" C "@std@@QAE@PAV?$basic_streambuf@" C "@1@@Z", void *,
       int);
METHOD(wiostream_new, "??0?$basic_iostream@" W "@std@@QAE@PAV?$basic_streambuf@" W "@1@@Z", void *,
       int);
METHOD(ios_delete, "??1?$basic_ios@" C "@std@@UAE@XZ");
METHOD(wios_delete, "??1?$basic_ios@" W "@std@@UAE@XZ");
METHOD(buffer_delete, "??1?$basic_streambuf@" C "@std@@UAE@XZ");
METHOD(wbuffer_delete, "??1?$basic_streambuf@" W "@std@@UAE@XZ");
METHOD(iostream_delete, "??1?$basic_iostream@" C "@std@@UAE@XZ");
METHOD(wiostream_delete, "??1?$basic_iostream@" W "@std@@UAE@XZ");
METHOD(istream_delete, "??1?$basic_istream@" C "@std@@UAE@XZ");
METHOD(buffer_init, "?_Init@?$basic_streambuf@" C "@std@@IAEXXZ");
METHOD(output_suffix, "?_Osfx@?$basic_ostream@" C "@std@@QAEXXZ");
METHOD(setg, "?setg@?$basic_streambuf@" C "@std@@IAEXPAD00@Z", char *, char *, char *);
METHOD(setstate, "?setstate@?$basic_ios@" C "@std@@QAEXH_N@Z", int, bool);
METHOD(read_int, "??5?$basic_istream@" C "@std@@QAEAAV01@AAH@Z", int *);
METHOD(write_int, "??6?$basic_ostream@" C "@std@@QAEAAV01@H@Z", int);
METHOD(orphan_all, "?_Orphan_all@_Container_base0@std@@QAEXXZ");
IMPORT void *open_file(const char *, int, int) NAMED("?_Fiopen@std@@YAPAU_iobuf@@PBDHH@Z");
IMPORT void base_delete(void *) NAMED("?_Ios_base_dtor@ios_base@std@@CAXPAV12@@Z");
IMPORT bool uncaught_exception() NAMED("?uncaught_exception@std@@YA_NXZ");
