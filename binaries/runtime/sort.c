/* qsort and bsearch. */
#include "runtime.h"

typedef int Compare(const void *, const void *);

typedef struct {
    char *base;
    size_t width;
    Compare *compare;
} Array;

enum { SHORT_RUN = 8 };

static char *item(const Array *array, int index) { return array->base + index * array->width; }

static int compare(const Array *array, int a, int b) {
    return array->compare(item(array, a), item(array, b));
}

static void swap(const Array *array, int a, int b) {
    char *left = item(array, a), *right = item(array, b);
    size_t size = a == b ? 0 : array->width;
    for (Word kept; size >= 4; size -= 4, left += 4, right += 4)
        kept = WORD(left), WORD(left) = WORD(right), WORD(right) = kept;
    for (char kept; size; size--, left++, right++) kept = *left, *left = *right, *right = kept;
}

static void put_in_order(const Array *array, int a, int b) {
    if (compare(array, a, b) > 0) swap(array, a, b);
}

static void select_largest(const Array *array, int first, int last) {
    for (; last > first; last--) {
        int largest = first;
        for (int i = first + 1; i <= last; i++)
            if (compare(array, i, largest) > 0) largest = i;
        swap(array, largest, last);
    }
}

/* Where equal items land can shape a world, so this sorts the way Visual C++ is known to: a median
 * of three as the pivot, and selection for short runs. */
static void sort(const Array *array, int first, int last) {
    while (last - first >= SHORT_RUN) {
        int pivot = first + (last - first + 1) / 2, up = first, down = last;
        put_in_order(array, first, pivot);
        put_in_order(array, first, last);
        put_in_order(array, pivot, last);
        for (;;) {
            do up++;
            while (up <= last && (up == pivot || compare(array, up, pivot) <= 0));
            do down--;
            while (down > pivot && compare(array, down, pivot) > 0);
            if (down < up) break;
            swap(array, up, down);
            if (pivot == down) pivot = up;
        }
        while (down > first && (down == pivot || compare(array, down, pivot) == 0)) down--;
        /* Recursing into the shorter side keeps the stack shallow. */
        if (down - first < last - up) sort(array, first, down), first = up;
        else sort(array, up, last), last = down;
    }
    select_largest(array, first, last);
}

void qsort(void *base, size_t count, size_t width, Compare *order) {
    sort(&(Array){base, width, order}, 0, (int)count - 1);
}

void *bsearch(const void *key, char *base, size_t count, size_t width, Compare *order) {
    while (count) {
        size_t below = (count - 1) / 2;
        char *middle = base + below * width;
        int side = order(key, middle);
        if (side == 0) return middle;
        if (side > 0) base = middle + width;
        count = side > 0 ? count - below - 1 : below;
    }
    return NULL;
}
