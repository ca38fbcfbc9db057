/* The defaults for what depends on the system. They are C, so that the program's own compiler
 * flags say which instructions the core has. They are not weak: a linker would take a weak one,
 * without a word, over a program's own that lies in a library. */
#include "kemtls_micro.h"

static volatile int is_locked;

bool kemtls_micro_lock(void) {
    int was_locked;
#if __GCC_ATOMIC_INT_LOCK_FREE == 2
    was_locked = __atomic_exchange_n(&is_locked, 1, __ATOMIC_ACQUIRE);
#elif defined(__riscv)
    /* csrrci and csrrs on mstatus.MIE, spelled so that -march need not name Zicsr. */
    uint32_t status;
    __asm__ volatile(".insn i 0x73, 7, %0, x8, 0x300" : "=r"(status) : : "memory");
    was_locked = is_locked;
    is_locked = 1;
    __asm__ volatile(".insn i 0x73, 2, x0, %0, 0x300" : : "r"(status & 8) : "memory");
#else
    uint32_t mask;
    __asm__ volatile("mrs %0, primask\n cpsid i" : "=r"(mask) : : "memory");
    was_locked = is_locked;
    is_locked = 1;
    __asm__ volatile("msr primask, %0" : : "r"(mask) : "memory");
#endif
    return !was_locked;
}

void kemtls_micro_unlock(void) {
    __atomic_thread_fence(__ATOMIC_RELEASE);
    is_locked = 0;
}

void kemtls_micro_panic(void) {
    __builtin_trap();
}
