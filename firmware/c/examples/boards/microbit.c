/* The nRF51's UART, as far as QEMU's machine `microbit` needs it set up. */
#include "qemu.h"

#define UART(offset) REGISTER(0x40002000 + (offset))
enum { START_RX = 0, START_TX = 8, RECEIVED = 0x108, SENT = 0x11c, ENABLE = 0x500, RX = 0x518, TX = 0x51c };

bool serial_open(unsigned number) {
    UART(ENABLE) = 4;
    UART(START_RX) = 1;
    UART(START_TX) = 1;
    return number == 0;
}

void serial_put(uint8_t byte) {
    UART(TX) = byte;
    while (!UART(SENT)) continue;
    UART(SENT) = 0;
}

bool serial_get(uint8_t *byte) {
    if (!UART(RECEIVED)) return false;
    UART(RECEIVED) = 0;
    *byte = (uint8_t)UART(RX);
    return true;
}
