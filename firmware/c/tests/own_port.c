/* A program's own port, for one task. It is linked from a library, where a default must not win. */
#include <kemtls_micro.h>

static bool is_locked;

bool kemtls_micro_lock(void) {
    return is_locked ? false : (is_locked = true);
}

void kemtls_micro_unlock(void) {
    is_locked = false;
}

void kemtls_micro_panic(void) {
    __builtin_trap();
}
