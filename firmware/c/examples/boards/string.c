/* GCC calls these even in a program without a C library. kemtls::micro does not need them. */
#include <stddef.h>

void *memcpy(void *to, const void *from, size_t len) {
    while (len--) ((volatile char *)to)[len] = ((const char *)from)[len];
    return to;
}

void *memset(void *to, int byte, size_t len) {
    while (len--) ((volatile char *)to)[len] = (char)byte;
    return to;
}
