/* Integer helpers, and numbers to and from text. */
#include "runtime.h"

double parse_double(const char *text, size_t length);

int abs(int n) { return n < 0 ? -(unsigned)n : (unsigned)n; }
int64_t llabs(int64_t n) { return n < 0 ? -(uint64_t)n : (uint64_t)n; }

typedef struct {
    int quotient, remainder;
} Division;

Division div(int a, int b) { return (Division){a / b, a % b}; }

static const char *skip_spaces(const char *text) {
    while (isspace(*text)) text++;
    return text;
}

static int digit_value(char c) {
    return isdigit(c) ? c - '0' : isalpha(c) ? tolower(c) - 'a' + 10 : INT32_MAX;
}

static const char *skip_digits(const char *text, int base) {
    while (digit_value(*text) < base) text++;
    return text;
}

static bool starts_hex(const char *text) {
    return text[0] == '0' && tolower(text[1]) == 'x' && digit_value(text[2]) < 16;
}

/* Out of range, the result sticks at the nearer end of the type whose maximum is `largest`. */
static uint64_t parse_integer(const char *text, const char **end, int base, uint64_t largest,
                              bool is_signed) {
    if (base < 0 || base == 1 || base > 36) tgen_invalid_argument("strtol");
    const char *c = skip_spaces(text);
    bool negative = *c == '-', overflow = false;
    if (negative || *c == '+') c++;
    if ((base == 0 || base == 16) && starts_hex(c)) c += 2, base = 16;
    if (base == 0) base = *c == '0' ? 8 : 10;
    const char *stop = skip_digits(c, base);
    if (end) *end = stop == c ? text : stop;
    uint64_t value = 0, limit = largest + (is_signed && negative);
    for (; c < stop; c++)
        overflow |= __builtin_mul_overflow(value, base, &value) ||
                    __builtin_add_overflow(value, digit_value(*c), &value);
    if (!overflow && value <= limit) return negative ? -value : value;
    errno = ERANGE;
    return limit;
}

int32_t strtol(const char *text, const char **end, int base) {
    return parse_integer(text, end, base, INT32_MAX, true);
}

uint32_t strtoul(const char *text, const char **end, int base) {
    return parse_integer(text, end, base, UINT32_MAX, false);
}

int64_t strtoll(const char *text, const char **end, int base) {
    return parse_integer(text, end, base, INT64_MAX, true);
}

uint64_t strtoull(const char *text, const char **end, int base) {
    return parse_integer(text, end, base, UINT64_MAX, false);
}

int atoi(const char *text) { return strtol(text, NULL, 10); }
int64_t atoll(const char *text) { return strtoll(text, NULL, 10); }

/* What msvcrt.dll and ntdll.dll have in their place: too large a number wraps round. */
int64_t wrapping_atoll(const char *text) {
    const char *c = skip_spaces(text);
    bool negative = *c == '-';
    uint64_t value = 0;
    for (c += negative || *c == '+'; isdigit(*c); c++) value = 10 * value + (*c - '0');
    return negative ? -value : value;
}

/* These two give their argument back if there is nothing to skip. */
static const char *skip_fraction(const char *digits, int base) {
    const char *stop = skip_digits(digits, base);
    bool has_point = *stop == '.' && (stop > digits || digit_value(stop[1]) < base);
    return has_point ? skip_digits(stop + 1, base) : stop;
}

static const char *skip_exponent(const char *text, const char *letters) {
    if (!*text || !strchr(letters, *text)) return text;
    const char *digits = text + 1 + (text[1] == '-' || text[1] == '+');
    return isdigit(*digits) ? skip_digits(digits, 10) : text;
}

/* Visual C++ before 2015 takes D for E. The universal runtime takes hexadecimal, inf and nan. */
static double parse_real(const char *text, const char **end, bool is_universal) {
    const char *first = skip_spaces(text), *digits = first + (*first == '-' || *first == '+');
    const char *ignored;
    if (!end) end = &ignored;
    double sign = *first == '-' ? -1 : 1;
    if (is_universal && !_strnicmp(digits, "inf", 3)) {
        *end = digits + (_strnicmp(digits, "infinity", 8) ? 3 : 8);
        return sign * __builtin_inf();
    }
    if (is_universal && !_strnicmp(digits, "nan", 3)) {
        const char *c = *end = digits + 3;
        if (*c == '(')
            while (isalpha(*++c) || isdigit(*c) || *c == '_') {}
        if (c > *end && *c == ')') *end = c + 1;
        return __builtin_copysign(__builtin_nan(""), sign);
    }
    bool is_hex = is_universal && digits[0] == '0' && tolower(digits[1]) == 'x' &&
                  skip_fraction(digits + 2, 16) > digits + 2;
    const char *mark = is_hex ? skip_fraction(digits + 2, 16) : skip_fraction(digits, 10);
    if (mark == digits) return *end = text, 0;
    const char *stop = *end = skip_exponent(mark, is_hex ? "pP" : is_universal ? "eE" : "eEdD");
    size_t length = stop - first;
    bool has_d = stop > mark && tolower(*mark) == 'd';
    char respelled[256];
    if (has_d) {
        if (length > sizeof respelled) tgen_too_many(sizeof respelled, "characters in a number");
        ((char *)memcpy(respelled, first, length))[mark - first] = 'e';
    }
    double value = parse_double(has_d ? respelled : first, length);
    if (__builtin_isinf(value)) errno = ERANGE;
    return value;
}

double strtod(const char *text, const char **end) { return parse_real(text, end, false); }
double atof(const char *text) { return strtod(text, NULL); }
double universal_strtod(const char *text, const char **end) { return parse_real(text, end, true); }
double universal_atof(const char *text) { return universal_strtod(text, NULL); }

static char *write_digits(char *to, uint32_t value, unsigned base) {
    if (value >= base) to = write_digits(to, value / base, base);
    *to = "0123456789abcdefghijklmnopqrstuvwxyz"[value % base];
    return to + 1;
}

char *_itoa(int value, char *text, unsigned base) {
    if (base < 2 || base > 36) tgen_invalid_argument("_itoa");
    bool minus = base == 10 && value < 0;
    if (minus) *text = '-';
    *write_digits(text + minus, minus ? abs(value) : value, base) = 0;
    return text;
}

char *_ultoa(uint32_t value, char *text, unsigned base) {
    if (base < 2 || base > 36) tgen_invalid_argument("_ultoa");
    *write_digits(text, value, base) = 0;
    return text;
}
