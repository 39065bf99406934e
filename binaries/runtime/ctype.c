/* Character classes of the "C" locale. Each test gives Visual C++'s class bits, not just 1. */
#include "runtime.h"

enum {
    UPPER = 0x01,
    LOWER = 0x02,
    DIGIT = 0x04,
    SPACE = 0x08,
    PUNCTUATION = 0x10,
    CONTROL = 0x20,
    BLANK = 0x40,
    HEX = 0x80,
    LETTER = 0x100,
    ALPHA = LETTER | UPPER | LOWER,
};

/* Entry 0 is for EOF. The headers of Visual C++ inline look-ups in this table. */
static const uint16_t classes[257] = {
    [1 + 0x00 ... 1 + 0x08] = CONTROL,
    [1 + '\t' ... 1 + '\r'] = CONTROL | SPACE,
    [1 + 0x0E ... 1 + 0x1F] = CONTROL,
    [1 + ' '] = SPACE | BLANK,
    [1 + '!' ... 1 + '/'] = PUNCTUATION,
    [1 + '0' ... 1 + '9'] = DIGIT | HEX,
    [1 + ':' ... 1 + '@'] = PUNCTUATION,
    [1 + 'A' ... 1 + 'F'] = LETTER | UPPER | HEX,
    [1 + 'G' ... 1 + 'Z'] = LETTER | UPPER,
    [1 + '[' ... 1 + '`'] = PUNCTUATION,
    [1 + 'a' ... 1 + 'f'] = LETTER | LOWER | HEX,
    [1 + 'g' ... 1 + 'z'] = LETTER | LOWER,
    [1 + '{' ... 1 + '~'] = PUNCTUATION,
    [1 + 0x7F] = CONTROL,
};

const uint16_t *_pctype = classes + 1;
int __mb_cur_max = 1;

const uint16_t *__pctype_func(void) { return _pctype; }
int ___mb_cur_max_func(void) { return __mb_cur_max; }

int _isctype(int c, int wanted) { return (unsigned)c < 256 ? classes[1 + c] & wanted : 0; }

int isalnum(int c) { return _isctype(c, ALPHA | DIGIT); }
int isalpha(int c) { return _isctype(c, ALPHA); }
int iscntrl(int c) { return _isctype(c, CONTROL); }
int isdigit(int c) { return _isctype(c, DIGIT); }
int isgraph(int c) { return _isctype(c, ALPHA | DIGIT | PUNCTUATION); }
int islower(int c) { return _isctype(c, LOWER); }
int isprint(int c) { return _isctype(c, ALPHA | DIGIT | PUNCTUATION | BLANK); }
int ispunct(int c) { return _isctype(c, PUNCTUATION); }
int isspace(int c) { return _isctype(c, SPACE); }
int isupper(int c) { return _isctype(c, UPPER); }
int isxdigit(int c) { return _isctype(c, HEX); }

int tolower(int c) { return isupper(c) ? c + ('a' - 'A') : c; }
int toupper(int c) { return islower(c) ? c - ('a' - 'A') : c; }
