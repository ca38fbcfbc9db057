/* Sends a line to `kemtls serve --echo`, and prints what comes back. */
#include "board.h"
#include "link.h"

static kemtls_micro_client client;
static uint8_t memory[KEMTLS_MICRO_MEMORY_HYBRID];

int main(void) {
    static const char line[] = "hello from C\n";
    char answer[sizeof line] = "";
    kemtls_micro_options options = {.keys = kemtls_keys, .keys_len = kemtls_keys_len, .random = board_random};

    int status = kemtls_micro_init(&client, &options);
    if (!status) status = link_open(&client, memory, sizeof memory);
    if (!status) status = link_write(&client, line, sizeof line - 1);
    if (!status) status = link_read(&client, answer, sizeof line - 1);
    if (!status) status = link_close(&client);
    if (status) kemtls_micro_disconnect(&client);
    board_print(answer);
    return link_report(status);
}
