/* The scanf family. It looks one character ahead, as C allows. */
#include "files.h"

double parse_double(const char *text, size_t length);
float parse_float(const char *text, size_t length);

enum { SECURE = 1 }; /* Visual C++ 2015's option for the _s forms: each text comes with its room */
enum { LONGEST_NUMBER = 1024 };

typedef struct {
    FILE *file; /* or else: */
    const char *text;
    size_t length;
    size_t taken, width; /* `width` is what the field may still take */
    int next;
    bool has_next;
} Input;

typedef struct {
    char letter;
    size_t bytes; /* of the result, or of each of its characters; 0 if the format does not say */
    bool members[256];
    void *to; /* null if it is only skipped */
    size_t room;
} Field;

typedef enum { MATCHED, MISMATCH, NO_INPUT } Outcome;

static int peek(Input *in) {
    if (!in->width) return EOF;
    if (in->has_next) return in->next;
    in->has_next = true;
    if (in->file) return in->next = fgetc(in->file);
    bool has_more = in->taken < in->length && in->text[in->taken];
    return in->next = has_more ? (uint8_t)in->text[in->taken] : EOF;
}

static int take(Input *in) {
    int c = peek(in);
    in->taken++, in->width--, in->has_next = false;
    return c;
}

static int take_any(Input *in, const char *set) {
    return peek(in) > 0 && strchr(set, peek(in)) ? take(in) : 0;
}

static void skip_spaces(Input *in) {
    while (isspace(peek(in))) take(in);
}

static unsigned digit_value(int c) {
    return isdigit(c) ? c - '0' : isalpha(c) ? tolower(c) - 'a' + 10 : 99;
}

static Outcome scan_integer(Input *in, const Field *field, unsigned base) {
    bool negative = take_any(in, "+-") == '-', has_digits = false;
    if ((base == 0 || base == 16) && take_any(in, "0")) {
        has_digits = true;
        base = take_any(in, "xX") || base ? 16 : 8;
    }
    if (!base) base = 10;
    uint64_t value = 0;
    for (; digit_value(peek(in)) < base; has_digits = true)
        value = value * base + digit_value(take(in));
    if (negative) value = -value;
    if (has_digits && field->to) memcpy(field->to, &value, field->bytes ? field->bytes : 4);
    return has_digits ? MATCHED : MISMATCH;
}

typedef struct {
    char text[LONGEST_NUMBER];
    size_t length;
} Number;

static bool keep_any(Input *in, Number *number, const char *set) {
    int c = take_any(in, set);
    if (c && number->length == LONGEST_NUMBER)
        tgen_too_many(LONGEST_NUMBER, "characters in a number for scanf");
    if (c) number->text[number->length++] = c;
    return c;
}

static bool keep_digits(Input *in, Number *number) {
    size_t before = number->length;
    while (keep_any(in, number, "0123456789")) {}
    return number->length > before;
}

/* Decimal numbers only, as for strtod. */
static Outcome scan_real(Input *in, const Field *field, bool is_double) {
    Number number;
    number.length = 0;
    keep_any(in, &number, "+-");
    bool has_digits = keep_digits(in, &number);
    if (keep_any(in, &number, ".")) has_digits |= keep_digits(in, &number);
    if (!has_digits) return MISMATCH;
    size_t without_exponent = number.length;
    if (keep_any(in, &number, "eE")) {
        keep_any(in, &number, "+-");
        if (!keep_digits(in, &number)) number.length = without_exponent;
    }
    if (field->to && is_double) *(double *)field->to = parse_double(number.text, number.length);
    else if (field->to) *(float *)field->to = parse_float(number.text, number.length);
    return MATCHED;
}

static Outcome scan_text(Input *in, const Field *field, size_t step) {
    bool has_nul = field->letter != 'c';
    size_t length = 0;
    for (; peek(in) != EOF && field->members[peek(in)]; length++) {
        wchar_t c = take(in);
        if (!field->to) continue;
        if (length + has_nul >= field->room) {
            if (field->room) memset(field->to, 0, step);
            return MISMATCH;
        }
        memcpy(field->to + length * step, &c, step);
    }
    if (length && has_nul && field->to) memset(field->to + length * step, 0, step);
    return length ? MATCHED : MISMATCH;
}

/* Reads a set such as ^a-z] and gives what follows it. */
static const uint8_t *read_set(const uint8_t *format, bool *members) {
    bool is_inverted = *format == '^';
    memset(members, is_inverted, 256);
    const uint8_t *first = format += is_inverted;
    for (; *format && (*format != ']' || format == first); format++) {
        unsigned low = *format, high = low;
        if (format[1] == '-' && format[2] && format[2] != ']') high = *(format += 2);
        for (unsigned c = low < high ? low : high; c <= (low < high ? high : low); c++)
            members[c] = !is_inverted;
    }
    return format + (*format != 0);
}

static const uint8_t *read_size(const uint8_t *format, size_t *bytes, bool *is_long) {
    static const struct {
        char text[4], bytes;
    } sizes[] = {{"hh", 1}, {"h", 2}, {"ll", 8}, {"I64", 8}, {"I32", 4}, {"j", 8},
                 {"L", 8},  {"l", 4}, {"w", 4},  {"z", 4},   {"t", 4},   {"I", 4}};
    *bytes = 0, *is_long = *format && strchr("lLw", *format);
    for (size_t index = 0; index < COUNT(sizes); index++) {
        size_t length = strlen(sizes[index].text);
        if (strncmp((const char *)format, sizes[index].text, length)) continue;
        *bytes = sizes[index].bytes;
        return format + length;
    }
    return format;
}

static Outcome scan_field(Input *in, Field *field, size_t width, bool is_long) {
    char letter = field->letter;
    if (letter != 'c' && letter != '[') skip_spaces(in);
    if (peek(in) == EOF) return NO_INPUT;
    in->width = width ? width : letter == 'c' ? 1 : SIZE_MAX;
    if (letter == 'c' || letter == 's')
        for (int c = 0; c < 256; c++) field->members[c] = letter == 'c' || !isspace(c);
    if (strchr("cs[", letter)) return scan_text(in, field, is_long ? 2 : 1);
    if (strchr("efgEFG", letter)) return scan_real(in, field, is_long);
    if (strchr("xXp", letter)) return scan_integer(in, field, 16);
    if (strchr("du", letter)) return scan_integer(in, field, 10);
    if (strchr("io", letter)) return scan_integer(in, field, letter == 'o' ? 8 : 0);
    tgen_unsupported("a conversion that scanf lacks");
}

static Outcome match(Input *in, int c) {
    return peek(in) == EOF ? NO_INPUT : peek(in) == c ? (take(in), MATCHED) : MISMATCH;
}

static int scan(Input in, bool is_secure, const uint8_t *format, va_list values) {
    int assigned = 0;
    Outcome outcome = MATCHED;
    while (*format && outcome == MATCHED) {
        in.width = SIZE_MAX;
        int c = *format++;
        if (isspace(c)) {
            skip_spaces(&in);
            continue;
        }
        if (c != '%' || *format == '%') {
            if (c == '%') format++, skip_spaces(&in);
            outcome = match(&in, c);
            continue;
        }
        bool is_skipped = *format == '*', is_long;
        size_t width = 0;
        for (format += is_skipped; isdigit(*format); format++) width = width * 10 + *format - '0';
        Field field;
        format = read_size(format, &field.bytes, &is_long);
        if (!(field.letter = *format++)) tgen_invalid_argument("scanf");
        if (field.letter == 'S' || field.letter == 'C')
            field.letter = tolower(field.letter), is_long = field.bytes != 2;
        if (field.letter == '[') format = read_set(format, field.members);
        field.to = is_skipped ? NULL : va_arg(values, void *);
        bool has_room = is_secure && !is_skipped && strchr("cs[", field.letter);
        field.room = has_room ? va_arg(values, size_t) : SIZE_MAX;
        if (field.letter == 'n') {
            if (field.to) memcpy(field.to, &(uint64_t){in.taken}, field.bytes ? field.bytes : 4);
            continue;
        }
        outcome = scan_field(&in, &field, width, is_long);
        assigned += outcome == MATCHED && !is_skipped;
    }
    if (in.file && in.has_next) ungetc(in.next, in.file);
    return outcome == NO_INPUT && !assigned ? EOF : assigned;
}

int __stdio_common_vsscanf(uint64_t options, const char *text, size_t length, const void *format,
                           void *locale, va_list values) {
    return scan((Input){.text = text, .length = length}, options & SECURE, format, values);
}

int __stdio_common_vfscanf(uint64_t options, FILE *file, const void *format, void *locale,
                           va_list values) {
    if (!file) tgen_invalid_argument("fscanf");
    return scan((Input){file}, options & SECURE, format, values);
}

int sscanf(const char *text, const char *format, ...) {
    WITH_VALUES(format, __stdio_common_vsscanf(0, text, SIZE_MAX, format, NULL, values));
}

int sscanf_s(const char *text, const char *format, ...) {
    WITH_VALUES(format, __stdio_common_vsscanf(SECURE, text, SIZE_MAX, format, NULL, values));
}

int _snscanf(const char *text, size_t length, const char *format, ...) {
    WITH_VALUES(format, __stdio_common_vsscanf(0, text, length, format, NULL, values));
}

int fscanf(FILE *file, const char *format, ...) {
    WITH_VALUES(format, __stdio_common_vfscanf(0, file, format, NULL, values));
}

int fscanf_s(FILE *file, const char *format, ...) {
    WITH_VALUES(format, __stdio_common_vfscanf(SECURE, file, format, NULL, values));
}

int scanf(const char *format, ...) {
    WITH_VALUES(format, __stdio_common_vfscanf(0, &_iob[0], format, NULL, values));
}
