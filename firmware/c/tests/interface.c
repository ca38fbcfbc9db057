/* Wrong calls of every kind, and then a session. The server echoes, and speaks the protocol "two". */
#include "check.h"

int init_from_cpp(kemtls_micro_client *client, const kemtls_micro_options *options);

enum { SIZE = KEMTLS_MICRO_MEMORY_HYBRID };
static kemtls_micro_client client, other;
static uint8_t memory[SIZE + 1], buffer[16];
static kemtls_micro_options options;
static const uint8_t *bytes;
static const char *protocol;
static size_t len;
static int alert;
static bool flag;

/* Whether each function of a connection gives this status. */
static bool connection_calls_give(kemtls_micro_client *which, int status) {
    return kemtls_micro_handshake(which) == status && kemtls_micro_retry(which) == status &&
           kemtls_micro_outgoing(which, &bytes, &len) == status && !bytes && !len &&
           kemtls_micro_sent(which, 0) == status && kemtls_micro_receive(which, buffer, 1, &len) == status &&
           kemtls_micro_read(which, buffer, 1, &len) == status &&
           kemtls_micro_write(which, buffer, 1, &len) == status && kemtls_micro_close(which) == status &&
           kemtls_micro_alpn(which, &protocol) == status && kemtls_micro_alert(which, &alert) == status;
}

static bool all_calls_give(kemtls_micro_client *which, int status) {
    return connection_calls_give(which, status) && kemtls_micro_connect(which, memory, SIZE) == status &&
           kemtls_micro_disconnect(which) == status && kemtls_micro_memory_size(which, &len) == status &&
           kemtls_micro_remembered(which, buffer) == status && kemtls_micro_restore(which, buffer) == status &&
           kemtls_micro_uses_spare(which, &flag) == status;
}

static bool is_wiped(void) {
    uint8_t any = 0;
    for (size_t at = 0; at < sizeof memory; at++) any |= memory[at];
    return !any;
}

static void send_nowhere(void) {
    while (!kemtls_micro_outgoing(&client, &bytes, &len) && len) OK(kemtls_micro_sent(&client, len));
}

static bool is_named(int status, const char *upper) {
    const char *name = kemtls_micro_status_name(status);
    for (; *upper; upper++, name++)
        if (*name != (*upper == '_' ? '_' : *upper + 'a' - 'A')) return false;
    return !*name;
}

static void each_status_has_the_name_of_its_constant(void) {
#define NAMED(name) check(is_named(KEMTLS_MICRO_ERROR_##name, #name), #name)
    NAMED(INVALID_ARGUMENT), NAMED(BUSY), NAMED(NOT_INITIALIZED), NAMED(NOT_CONNECTED), NAMED(CLOSED);
    NAMED(NO_RETRY), NAMED(MEMORY_TOO_SMALL), NAMED(HOOKS), NAMED(NO_KEYS), NAMED(DAMAGED_KEYS);
    NAMED(NEWER_KEYS), NAMED(UNSUPPORTED_KEY), NAMED(NO_RANDOMNESS), NAMED(HARDWARE), NAMED(KEY_DECLINED);
    NAMED(ALERT), NAMED(NOT_TLS), NAMED(TOO_LARGE), NAMED(BAD_RECORD), NAMED(PROTOCOL);
    CHECK(is_named(KEMTLS_MICRO_WANT_READ, "WANT_READ") && is_named(KEMTLS_MICRO_WANT_WRITE, "WANT_WRITE"));
    CHECK(is_named(0, "OK") && is_named(KEMTLS_MICRO_ERROR_PROTOCOL + 1, "UNKNOWN") && is_named(-3, "UNKNOWN"));
}

static void only_an_initialized_client_is_taken(void) {
    CHECK(all_calls_give(NULL, KEMTLS_MICRO_ERROR_INVALID_ARGUMENT));
    CHECK(all_calls_give((void *)((uintptr_t)&client + 1), KEMTLS_MICRO_ERROR_INVALID_ARGUMENT));
    CHECK(all_calls_give(&client, KEMTLS_MICRO_ERROR_NOT_INITIALIZED));
    options = usual_options();
    OK(init_from_cpp(&client, &options));
    CHECK(connection_calls_give(&client, KEMTLS_MICRO_ERROR_NOT_CONNECTED));
    OK(kemtls_micro_disconnect(&client));
    other = client;
    CHECK(all_calls_give(&other, KEMTLS_MICRO_ERROR_NOT_INITIALIZED));
}

static void bad_options_are_refused(void) {
    static const kemtls_micro_sha256 sha256;
#define REFUSED(change, error) \
    (options = usual_options(), change, check(kemtls_micro_init(&client, &options) == KEMTLS_MICRO_ERROR_##error, #change))
    FAILS(kemtls_micro_init(NULL, &options), INVALID_ARGUMENT);
    FAILS(kemtls_micro_init(&client, NULL), INVALID_ARGUMENT);
    REFUSED(options.random = NULL, INVALID_ARGUMENT);
    REFUSED(options.keys = NULL, INVALID_ARGUMENT);
    REFUSED(options.record_size = 63, INVALID_ARGUMENT);
    REFUSED(options.alpn[0] = "", INVALID_ARGUMENT);
    REFUSED(options.sha256 = &sha256, HOOKS);
    REFUSED(options.keys_len = 0, NO_KEYS);
    REFUSED(options.keys_len--, DAMAGED_KEYS);
    REFUSED(options.server_keys = kemtls_keys, NO_KEYS);
    REFUSED((options.server_keys = kemtls_keys, options.server_keys_len = kemtls_keys_len,
             options.memory_size = SIZE - 1),
            MEMORY_TOO_SMALL);
    REFUSED((options.keys = "kemtls-keys\x7f", options.keys_len = 12), NEWER_KEYS);
    CHECK(all_calls_give(&client, KEMTLS_MICRO_ERROR_NOT_INITIALIZED));
}

static void bad_memory_and_buffers_are_refused(void) {
    options = usual_options();
    OK(kemtls_micro_init(&client, &options));
    CHECK(!kemtls_micro_memory_size(&client, &len) && len == SIZE);
    FAILS(kemtls_micro_connect(&client, memory, SIZE - 1), MEMORY_TOO_SMALL);
    FAILS(kemtls_micro_connect(&client, NULL, 0), MEMORY_TOO_SMALL);
    FAILS(kemtls_micro_connect(&client, NULL, SIZE), INVALID_ARGUMENT);
    FAILS(kemtls_micro_connect(&client, &client.opaque[1], SIZE), INVALID_ARGUMENT);
    CHECK(connection_calls_give(&client, KEMTLS_MICRO_ERROR_NOT_CONNECTED));

    OK(kemtls_micro_connect(&client, memory, SIZE));
    FAILS(kemtls_micro_outgoing(&client, NULL, &len), INVALID_ARGUMENT);
    FAILS(kemtls_micro_outgoing(&client, &bytes, NULL), INVALID_ARGUMENT);
    OK(kemtls_micro_outgoing(&client, &bytes, &len));
    FAILS(kemtls_micro_sent(&client, len + 1), INVALID_ARGUMENT);
    FAILS(kemtls_micro_receive(&client, NULL, 1, &len), INVALID_ARGUMENT);
    FAILS(kemtls_micro_receive(&client, buffer, (size_t)-1, &len), INVALID_ARGUMENT);
    FAILS(kemtls_micro_receive(&client, buffer, 1, NULL), INVALID_ARGUMENT);
    FAILS(kemtls_micro_read(&client, NULL, 1, &len), INVALID_ARGUMENT);
    FAILS(kemtls_micro_read(&client, buffer, 0, &len), INVALID_ARGUMENT);
    FAILS(kemtls_micro_write(&client, NULL, 1, &len), INVALID_ARGUMENT);
    FAILS(kemtls_micro_alpn(&client, NULL), INVALID_ARGUMENT);
    FAILS(kemtls_micro_alert(&client, NULL), INVALID_ARGUMENT);
    FAILS(kemtls_micro_memory_size(&client, NULL), INVALID_ARGUMENT);
    FAILS(kemtls_micro_remembered(&client, NULL), INVALID_ARGUMENT);
    FAILS(kemtls_micro_restore(&client, NULL), INVALID_ARGUMENT);
    FAILS(kemtls_micro_uses_spare(&client, NULL), INVALID_ARGUMENT);
}

static void an_early_call_says_what_to_wait_for(void) {
    OK(kemtls_micro_connect(&client, memory, SIZE));
    CHECK(kemtls_micro_write(&client, buffer, 1, &len) == KEMTLS_MICRO_WANT_WRITE && !len);
    CHECK(kemtls_micro_read(&client, buffer, 1, &len) == KEMTLS_MICRO_WANT_WRITE && !len);
    CHECK(!kemtls_micro_receive(&client, buffer, 1, &len) && !len);
    send_nowhere();
    CHECK(kemtls_micro_write(&client, buffer, 1, &len) == KEMTLS_MICRO_WANT_READ && !len);
    CHECK(!kemtls_micro_alpn(&client, &protocol) && !protocol);
    OK(kemtls_micro_close(&client));
    FAILS(kemtls_micro_handshake(&client), CLOSED);
}

static void a_failure_is_final(const char *answer, size_t answer_len, int error, int its_alert) {
    OK(kemtls_micro_connect(&client, memory, SIZE));
    send_nowhere();
    CHECK(kemtls_micro_receive(&client, answer, answer_len, &len) == error);
    CHECK(kemtls_micro_receive(&client, buffer, 1, &len) == error && kemtls_micro_handshake(&client) == error);
    CHECK(kemtls_micro_read(&client, buffer, 1, &len) == error && kemtls_micro_close(&client) == error);
    CHECK(kemtls_micro_write(&client, buffer, 1, &len) == error);
    CHECK(!kemtls_micro_alert(&client, &alert) && alert == its_alert);
    FAILS(kemtls_micro_retry(&client), NO_RETRY);
    OK(kemtls_micro_disconnect(&client));
    CHECK(is_wiped());
}

/* It calls the library in the midst of a call, as an interrupt would, and then fails. */
static int intrude(void *context, uint8_t *random, size_t random_len) {
    (void)random, (void)random_len;
    CHECK(all_calls_give(context, KEMTLS_MICRO_ERROR_BUSY) && all_calls_give(&other, KEMTLS_MICRO_ERROR_BUSY));
    FAILS(kemtls_micro_init(context, &options), BUSY);
    return 1;
}

static void an_overlapping_call_is_refused(void) {
    options.random = intrude;
    options.context = &client;
    OK(kemtls_micro_init(&client, &options));
    FAILS(kemtls_micro_connect(&client, memory, SIZE), NO_RANDOMNESS);
    CHECK(is_wiped());
}

static void a_session_runs_in_memory_that_is_not_aligned(void) {
    options = usual_options();
    options.alpn[0] = "one", options.alpn[1] = "two";
    options.server_keys = kemtls_keys, options.server_keys_len = kemtls_keys_len;
    options.memory_size = SIZE;
    OK(kemtls_micro_init(&client, &options));
    /* A connection that is forgotten without disconnecting does no harm to the next. */
    OK(kemtls_micro_connect(&client, memory, SIZE));
    OK(kemtls_micro_init(&client, &options));
    OK(link_open(&client, memory + 1, SIZE));
    CHECK(!kemtls_micro_alpn(&client, &protocol) && protocol == options.alpn[1]);
    CHECK(kemtls_micro_read(&client, buffer, 1, &len) == KEMTLS_MICRO_WANT_READ);
    FAILS(kemtls_micro_retry(&client), NO_RETRY);
    /* This takes several records. */
    OK(link_write(&client, kemtls_keys, 1200));
    for (size_t at = 0; at < 1200 && !failures; at++) CHECK(!link_read(&client, buffer, 1) && *buffer == kemtls_keys[at]);
    CHECK(echoes(&client));
    OK(kemtls_micro_close(&client));
    FAILS(link_read(&client, buffer, 1), CLOSED);
    FAILS(kemtls_micro_write(&client, buffer, 1, &len), CLOSED);
    OK(kemtls_micro_disconnect(&client));
    memory[0] = 0;
    CHECK(is_wiped());
}

int main(void) {
    each_status_has_the_name_of_its_constant();
    only_an_initialized_client_is_taken();
    bad_options_are_refused();
    bad_memory_and_buffers_are_refused();
    an_early_call_says_what_to_wait_for();
    a_failure_is_final("SSH-2.0", 7, KEMTLS_MICRO_ERROR_NOT_TLS, -1);
    a_failure_is_final("\x16\3\3\x40\0", 5, KEMTLS_MICRO_ERROR_TOO_LARGE, -1);
    a_failure_is_final("\x15\3\3\0\2\2\x28", 7, KEMTLS_MICRO_ERROR_ALERT, 40);
    an_overlapping_call_is_refused();
    a_session_runs_in_memory_that_is_not_aligned();
    return verdict();
}
