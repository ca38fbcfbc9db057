/* Four of the CMSDK UARTs of QEMU's machine `mps2-an386`. */
#include "qemu.h"

static uintptr_t base;
#define UART(offset) REGISTER(base + (offset))
enum { DATA = 0, STATE = 4, CONTROL = 8, DIVIDER = 16 };
enum { TX = 1, RX = 2 };

bool serial_open(unsigned number) {
    if (number >= 4) return false;
    base = 0x40004000 + 0x1000 * number;
    UART(DIVIDER) = 16;
    UART(CONTROL) = TX | RX;
    /* Only a read makes QEMU look for input at once. */
    (void)UART(DATA);
    return true;
}

void serial_put(uint8_t byte) {
    while (UART(STATE) & TX) continue;
    UART(DATA) = byte;
}

bool serial_get(uint8_t *byte) {
    if (!(UART(STATE) & RX)) return false;
    *byte = (uint8_t)UART(DATA);
    return true;
}
