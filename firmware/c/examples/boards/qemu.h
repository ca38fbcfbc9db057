/* What qemu.c and each emulated board give each other. */
#ifndef QEMU_H
#define QEMU_H

#include "../board.h"

#define REGISTER(address) (*(volatile uint32_t *)(uintptr_t)(address))

void qemu_start(void);
void qemu_fault(void);

/* Opens the serial port of this number, if the board has one. */
bool serial_open(unsigned number);
void serial_put(uint8_t byte);
/* Gives false if no byte has arrived. */
bool serial_get(uint8_t *byte);

#endif
