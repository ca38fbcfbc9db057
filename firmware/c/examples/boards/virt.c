/* The 16550 UART of QEMU's RISC-V machine `virt`. */
#include "qemu.h"

#define UART(offset) (*(volatile uint8_t *)(uintptr_t)(0x10000000 + (offset)))
enum { DATA = 0, STATUS = 5 };
enum { HAS_DATA = 1, HAS_ROOM = 0x20 };

bool serial_open(unsigned number) {
    return number == 0;
}

void serial_put(uint8_t byte) {
    while (!(UART(STATUS) & HAS_ROOM)) continue;
    UART(DATA) = byte;
}

bool serial_get(uint8_t *byte) {
    if (!(UART(STATUS) & HAS_DATA)) return false;
    *byte = UART(DATA);
    return true;
}
