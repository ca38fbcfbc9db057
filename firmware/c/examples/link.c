#include "link.h"

#include "board.h"

/* For a handshake or one other call as a whole, so that a peer cannot hold us by trickling bytes. */
enum { SECONDS_TO_WAIT = 60 };

/* Bytes that have arrived, and that the library has yet to take. */
static uint8_t inbox[64];
static size_t inbox_at, inbox_len;

static int flush(kemtls_micro_client *client) {
    for (;;) {
        const uint8_t *bytes;
        size_t len;
        int status = kemtls_micro_outgoing(client, &bytes, &len);
        if (len == 0) return status;
        if (!board_send(bytes, len)) return LINK_ERROR_TRANSPORT;
        if ((status = kemtls_micro_sent(client, len)) != KEMTLS_MICRO_OK) return status;
    }
}

/* Does what a status asks for. An event loop would return here, and go on when its socket is ready. */
static int serve(kemtls_micro_client *client, int status) {
    if (status == KEMTLS_MICRO_WANT_WRITE) return flush(client);
    if (status != KEMTLS_MICRO_WANT_READ) return status;
    if (inbox_at == inbox_len) {
        inbox_at = 0;
        inbox_len = board_receive(inbox, sizeof inbox);
        if (inbox_len == 0) return LINK_ERROR_TRANSPORT;
    }
    size_t taken;
    status = kemtls_micro_receive(client, inbox + inbox_at, inbox_len - inbox_at, &taken);
    inbox_at += taken;
    if (status != KEMTLS_MICRO_OK) flush(client); /* the alert */
    return status;
}

static int handshake(kemtls_micro_client *client) {
    int status;
    inbox_at = inbox_len = 0;
    board_set_deadline(SECONDS_TO_WAIT);
    while ((status = kemtls_micro_handshake(client)) != KEMTLS_MICRO_OK)
        if ((status = serve(client, status)) != KEMTLS_MICRO_OK) break;
    return status;
}

int link_open(kemtls_micro_client *client, void *memory, size_t size) {
    int status = kemtls_micro_connect(client, memory, size);
    if (status != KEMTLS_MICRO_OK) return status;
    /* Further attempts send our whole chain, or try the spare key. */
    status = LINK_ERROR_TRANSPORT;
    while (board_connect()) {
        status = handshake(client);
        if (status == KEMTLS_MICRO_OK || kemtls_micro_retry(client) != KEMTLS_MICRO_OK) break;
    }
    return status;
}

int link_write(kemtls_micro_client *client, const void *data, size_t len) {
    board_set_deadline(SECONDS_TO_WAIT);
    for (size_t at = 0, taken; at < len; at += taken) {
        int status = serve(client, kemtls_micro_write(client, (const uint8_t *)data + at, len - at, &taken));
        if (status != KEMTLS_MICRO_OK) return status;
    }
    return flush(client);
}

static int read_exactly(kemtls_micro_client *client, void *buffer, size_t len) {
    for (size_t at = 0, given; at < len; at += given) {
        int status = kemtls_micro_read(client, (uint8_t *)buffer + at, len - at, &given);
        if (status == KEMTLS_MICRO_OK && given == 0) return KEMTLS_MICRO_ERROR_CLOSED;
        if ((status = serve(client, status)) != KEMTLS_MICRO_OK) return status;
    }
    return KEMTLS_MICRO_OK;
}

int link_read(kemtls_micro_client *client, void *buffer, size_t len) {
    board_set_deadline(SECONDS_TO_WAIT);
    return read_exactly(client, buffer, len);
}

int link_close(kemtls_micro_client *client) {
    uint8_t ignored;
    board_set_deadline(SECONDS_TO_WAIT);
    int status = kemtls_micro_close(client);
    if (status == KEMTLS_MICRO_OK) status = flush(client);
    while (status == KEMTLS_MICRO_OK) status = read_exactly(client, &ignored, 1);
    int disconnected = kemtls_micro_disconnect(client);
    return status == KEMTLS_MICRO_ERROR_CLOSED ? disconnected : status;
}

int link_report(int status) {
    if (status == KEMTLS_MICRO_OK) return 0;
    board_print("error: ");
    board_print(status == LINK_ERROR_TRANSPORT ? "transport" : kemtls_micro_status_name(status));
    board_print("\n");
    return 1;
}
