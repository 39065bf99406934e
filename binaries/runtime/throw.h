/* How Visual C++ describes a thrown type. */
#pragma once

#include "exceptions.h"

typedef struct {
    const void *vtable, *spare;
    char name[];
} Type;

enum { IS_SIMPLE = 1, BY_REFERENCE_ONLY = 2, HAS_VIRTUAL_BASE = 4 };

/* The thrown type itself or one of its bases: a way to catch it. */
typedef struct {
    uint32_t properties;
    const Type *type;
    int offset, table_offset, offset_in_table; /* the last two lead to a virtual base */
    size_t size;
    void *copy;
} Guise;

typedef struct {
    int count;
    const Guise *each[];
} Guises;

typedef struct {
    uint32_t qualifiers;
    void *destructor, *unused;
    const Guises *guises;
} Thrown;
