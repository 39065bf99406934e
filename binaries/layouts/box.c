/* A box of voxels for generators that hand over each block, and may ask for one back.
 * tgen/generator/layouts/callbacks.py fills in these structures. */

#define EXPORT __declspec(dllexport)

typedef unsigned u32;
typedef unsigned long long u64;
typedef __UINTPTR_TYPE__ word;

enum { X, Y, Z, ID };

struct Box {
    u32 origin[3], size[3];
    unsigned char *cells; /* [z][y][x] */
    u32 id_bytes, is_signed, empty;
};

struct Signature {
    /* The word that holds each value, among the registers, the return address and the stack.
     * Unless `field` is -1, that word points at 32-bit numbers, and the value is that one. */
    struct {
        int word, field;
    } values[4];
    u32 pops, returns;
};

EXPORT struct Box box;
EXPORT struct Signature set_block_signature, get_block_signature;

static u32 value(const struct Signature *signature, const word *words, int which) {
    word held = words[signature->values[which].word];
    int field = signature->values[which].field;
    return field < 0 ? held : ((const u32 *)held)[field];
}

static void *cell(const struct Signature *signature, const word *words) {
    u32 index = 0;
    for (int axis = Z; axis >= X; axis--) {
        u32 at = value(signature, words, axis) - box.origin[axis];
        if (at >= box.size[axis]) return 0;
        index = index * box.size[axis] + at;
    }
    return box.cells + index * box.id_bytes;
}

/* Both give their result in eax, and in edx the bytes that entries.s is to pop. */

u64 handle_set_block(const word *words) {
    const struct Signature *signature = &set_block_signature;
    void *at = cell(signature, words);
    if (at) {
        u32 id = value(signature, words, ID);
        if (box.id_bytes == 1) *(unsigned char *)at = id;
        else if (box.id_bytes == 2) *(unsigned short *)at = id;
        else *(u32 *)at = id;
    }
    return (u64)signature->pops << 32 | signature->returns;
}

u64 handle_get_block(const word *words) {
    const struct Signature *signature = &get_block_signature;
    void *at = cell(signature, words);
    u32 id;
    if (!at) id = box.empty;
    else if (box.id_bytes == 1) id = box.is_signed ? *(signed char *)at : *(unsigned char *)at;
    else if (box.id_bytes == 2) id = box.is_signed ? *(short *)at : *(unsigned short *)at;
    else id = *(u32 *)at;
    return (u64)signature->pops << 32 | id;
}
