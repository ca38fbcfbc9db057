/* The device has a certificate, and the server has moved to the spare key. */
#include "check.h"

static kemtls_micro_client client;
static uint8_t memory[KEMTLS_MICRO_MEMORY_HYBRID];
static size_t attempts, bytes_sent;

bool __real_board_connect(void);
bool __wrap_board_connect(void) {
    attempts++;
    bytes_sent = 0;
    return __real_board_connect();
}

bool __real_board_send(const uint8_t *bytes, size_t len);
bool __wrap_board_send(const uint8_t *bytes, size_t len) {
    bytes_sent += len;
    return __real_board_send(bytes, len);
}

/* All that a device does from one reset to the next. */
static void wake(uint8_t stored[KEMTLS_MICRO_REMEMBERED_LEN]) {
    kemtls_micro_options options = usual_options();
    bool uses_spare;
    attempts = 0;
    OK(kemtls_micro_init(&client, &options));
    OK(kemtls_micro_restore(&client, stored));
    OK(link_open(&client, memory, sizeof memory));
    CHECK(echoes(&client));
    CHECK(!kemtls_micro_uses_spare(&client, &uses_spare) && uses_spare);
    OK(kemtls_micro_remembered(&client, stored));
    OK(link_close(&client));
}

int main(void) {
    uint8_t stored[KEMTLS_MICRO_REMEMBERED_LEN] = {0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff};
    wake(stored);
    CHECK(attempts == 2 && bytes_sent > 6000);
    /* The spare comes first, and the certificate is only named. */
    wake(stored);
    CHECK(attempts == 1 && bytes_sent < 4000);
    return verdict();
}
