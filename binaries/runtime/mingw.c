/* The little of libstdc++ that serves when the real DLL is not loaded, which ranks before this. */
#include "runtime.h"

HOST void tgen_mingw_throw(const char *type, const char *text);
HOST void terminate(void);
HOST void _purecall(void);

void __cxa_throw(void *object, const char *const *type) { tgen_mingw_throw(type[1], ""); }
void mingw_length_error(const char *text) { tgen_mingw_throw("std::length_error", text); }
void mingw_out_of_range(const char *text) { tgen_mingw_throw("std::out_of_range", text); }
void mingw_bad_alloc(void) { tgen_mingw_throw("std::bad_alloc", ""); }
void call_terminate(void) { terminate(); }
void __cxa_pure_virtual(void) { _purecall(); }

/* The guards around a function's static objects. */
int __cxa_guard_acquire(const char *guard) { return !*guard; }
void __cxa_guard_release(char *guard) { *guard = true; }
