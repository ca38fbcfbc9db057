/* One blocking connection for one task, made of kemtls_micro.h and board.h. Each call has a time
 * limit. After an error, kemtls_micro_disconnect wipes the memory. */
#ifndef LINK_H
#define LINK_H

#include <kemtls_micro.h>

/* From `kemtls device keys --out keys.c`. */
extern const unsigned char kemtls_keys[];
extern const size_t kemtls_keys_len;

/* Each function gives a status of the library's, or this. */
enum { LINK_ERROR_TRANSPORT = 1000 };

int link_open(kemtls_micro_client *client, void *memory, size_t size);
int link_write(kemtls_micro_client *client, const void *data, size_t len);
/* Reads exactly `len` bytes. */
int link_read(kemtls_micro_client *client, void *buffer, size_t len);
/* Closes our direction, waits for the server to close its own, and wipes the memory. */
int link_close(kemtls_micro_client *client);

/* Prints an error, if it is one, and gives the program's exit status. */
int link_report(int status);

#endif
