/* A session for firmware/emulator/unicorn.c. Bytes come one by one, so that the trace does not
 * depend on how the network splits them. */
#include "../examples/board.h"
#include "../examples/link.h"

#define DEVICE(offset) (*(volatile uint8_t *)(uintptr_t)(0x40000000 + (offset)))
enum { LINK = 0, RANDOM = 4, CONSOLE = 8 };

bool board_connect(void) {
    return true;
}

void board_set_deadline(unsigned seconds) {
    (void)seconds;
}

bool board_send(const uint8_t *bytes, size_t len) {
    while (len--) DEVICE(LINK) = *bytes++;
    return true;
}

size_t board_receive(uint8_t *buffer, size_t size) {
    (void)size;
    *buffer = DEVICE(LINK);
    return 1;
}

int board_random(void *context, uint8_t *bytes, size_t len) {
    (void)context;
    while (len--) *bytes++ = DEVICE(RANDOM);
    return 0;
}

void board_print(const char *text) {
    while (*text) DEVICE(CONSOLE) = (uint8_t)*text++;
}

static kemtls_micro_client client;
static uint8_t memory[KEMTLS_MICRO_MEMORY_ML_KEM_1024], sent[200], received[sizeof sent];
static kemtls_micro_options options;

/* The argument is the emulator's buffer, which gets the memory that these keys need. */
void session(size_t *needed) {
    options.keys = kemtls_keys;
    options.keys_len = kemtls_keys_len;
    options.random = board_random;
    board_random(NULL, sent, sizeof sent);

    int status = kemtls_micro_init(&client, &options);
    if (!status) status = kemtls_micro_memory_size(&client, needed);
    if (!status) status = link_open(&client, memory, *needed);
    if (!status) status = link_write(&client, sent, sizeof sent);
    if (!status) status = link_read(&client, received, sizeof received);
    if (!status) status = link_close(&client);
    uint8_t difference = 0;
    for (size_t at = 0; at < sizeof sent; at++) difference |= sent[at] ^ received[at];
    if (!link_report(status) && !difference) board_print("passed\n");
}
