/* Publishes one reading over MQTT 3.1.1. A product would put its MQTT library on link.h. */
#include "board.h"
#include "link.h"

static kemtls_micro_client client;
static uint8_t memory[KEMTLS_MICRO_MEMORY_HYBRID];

/* Each packet is its type, the length of the rest, and its fields. A string follows its length. */
static const char CONNECT[] = "\x10\x15" "\0\4MQTT" "\4" "\2" "\0\x3c" "\0\x09sensor-17";
static const char CONNACK[] = "\x20\x02" "\0\0";
static const char PUBLISH[] = "\x32\x1d" "\0\x15sensor-17/temperature" "\0\1" "21.5";
static const char PUBACK[] = "\x40\x02" "\0\1";
static const char DISCONNECT[] = "\xe0\x00";

static int exchange(const char *packet, size_t len, const char expected[4]) {
    char answer[4];
    int status = link_write(&client, packet, len);
    if (!status) status = link_read(&client, answer, sizeof answer);
    for (size_t at = 0; !status && at < sizeof answer; at++)
        if (answer[at] != expected[at]) status = KEMTLS_MICRO_ERROR_PROTOCOL;
    return status;
}

int main(void) {
    const char *protocol = NULL;
    kemtls_micro_options options = {
        .keys = kemtls_keys, .keys_len = kemtls_keys_len, .random = board_random, .alpn = {"mqtt"}};

    int status = kemtls_micro_init(&client, &options);
    if (!status) status = link_open(&client, memory, sizeof memory);
    if (!status) status = kemtls_micro_alpn(&client, &protocol);
    if (!status) status = exchange(CONNECT, sizeof CONNECT - 1, CONNACK);
    if (!status) status = exchange(PUBLISH, sizeof PUBLISH - 1, PUBACK);
    if (!status) status = link_write(&client, DISCONNECT, sizeof DISCONNECT - 1);
    if (!status) status = link_close(&client);
    if (status) kemtls_micro_disconnect(&client);
    if (!status) board_print(protocol ? "published, with ALPN\n" : "published\n");
    return link_report(status);
}
