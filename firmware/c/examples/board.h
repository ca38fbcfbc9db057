/* What the examples need of a board. Those in boards/ work only in QEMU. */
#ifndef BOARD_H
#define BOARD_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Opens a new transport to the server, after closing any that is open. */
bool board_connect(void);
/* Sets when the time is up for the calls below, however many bytes they move until then. */
void board_set_deadline(unsigned seconds);
/* Gives false if the transport has ended, or the time is up. */
bool board_send(const uint8_t *bytes, size_t len);
/* Waits for at least one byte. Gives 0 if the transport has ended, or the time is up. */
size_t board_receive(uint8_t *buffer, size_t size);

/* On a real board, this must read its hardware random source. */
int board_random(void *context, uint8_t *bytes, size_t len);

void board_print(const char *text);

#endif
