/* Tests kemtls.h as a C program sees it, beside kemtls_pop.h. It runs in the folder of
 * certificates that xtask/src/bindings/files.rs makes. */
#define _POSIX_C_SOURCE 200809L
#include <fcntl.h>
#include <kemtls.h>
#include <kemtls_pop.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define CHECK(condition) check(condition, #condition, __LINE__)
#define OK(call) CHECK((call) == KEMTLS_OK)
#define INVALID(call) CHECK((call) == KEMTLS_ERROR_INVALID_ARGUMENT)
#define SAYS(words) CHECK(strstr(kemtls_error_message(), words) != NULL)
#define FIELD(connection, name, text) CHECK(strcmp(kemtls_negotiated(connection, name), text) == 0)
#define LIST(...) ((const char *const[]){__VA_ARGS__, NULL})
#define TRUSTING "ca", "ca/root.pem"
#define SERVING "cert", "server.pem", "key", "server.key"

static void check(int holds, const char *condition, int line) {
    if (!holds) {
        fprintf(stderr, "line %d: %s\n  the last error: %s\n", line, condition, kemtls_error_message());
        exit(1);
    }
}

struct pair {
    kemtls_connection *client, *server;
};

/* The configurations are freed at once, which their connections must outlive. */
static struct pair pair_of(const char *const *client_options, const char *const *server_options) {
    kemtls_config *client, *server;
    struct pair pair;
    OK(kemtls_client_config(client_options, &client));
    OK(kemtls_server_config(server_options, &server));
    OK(kemtls_client_new(client, "localhost", 0, &pair.client));
    OK(kemtls_server_new(server, &pair.server));
    kemtls_config_free(client);
    kemtls_config_free(server);
    return pair;
}

static void release(struct pair pair) {
    kemtls_connection_free(pair.client);
    kemtls_connection_free(pair.server);
}

/* Moves the outgoing bytes in pieces that end inside records. */
static void carry(kemtls_connection *from, kemtls_connection *to) {
    const uint8_t *bytes;
    size_t len;
    while (OK(kemtls_outgoing(from, &bytes, &len)), len > 0) {
        len = len < 333 ? len : 333;
        OK(kemtls_receive(to, bytes, len));
        OK(kemtls_sent(from, len));
    }
}

/* Gives the client's status. */
static int shake_hands(struct pair pair) {
    for (int flight = 0; flight < 4; flight++) {
        carry(pair.client, pair.server);
        carry(pair.server, pair.client);
    }
    kemtls_handshake(pair.server);
    return kemtls_handshake(pair.client);
}

static void wrong_options_are_errors_that_name_the_cause(void) {
    kemtls_config *config = (kemtls_config *)&config;
    CHECK(kemtls_client_config(LIST("ca", "absent.pem"), &config) == KEMTLS_ERROR_FILE);
    SAYS("absent.pem");
    CHECK(config == NULL);
    INVALID(kemtls_client_config(LIST("verify", "false"), &config));
    INVALID(kemtls_server_config(LIST(SERVING, "client_ca"), &config));
    SAYS("has no value");
    CHECK(kemtls_server_config(NULL, &config) == KEMTLS_ERROR_CONFIG);
    INVALID(kemtls_client_config(LIST(TRUSTING), NULL));
    SAYS("`config` is NULL");
}

static void a_null_connection_is_an_error_everywhere(void) {
    const uint8_t *bytes;
    char buffer[8];
    size_t len;
    uint64_t limit;
    INVALID(kemtls_config_handshake_timeout(NULL, &limit));
    INVALID(kemtls_receive(NULL, "a", 1));
    INVALID(kemtls_receive_end(NULL));
    INVALID(kemtls_outgoing(NULL, &bytes, &len));
    INVALID(kemtls_sent(NULL, 0));
    INVALID(kemtls_handshake(NULL));
    INVALID(kemtls_read(NULL, buffer, 8, &len));
    INVALID(kemtls_write(NULL, "a", 1));
    INVALID(kemtls_close(NULL));
    INVALID(kemtls_export(NULL, "label", NULL, 0, buffer, 8));
    INVALID(kemtls_socket_handshake(NULL, 0));
    INVALID(kemtls_socket_read(NULL, 0, buffer, 8, &len));
    INVALID(kemtls_socket_write(NULL, 0, "a", 1, &len));
    INVALID(kemtls_socket_close(NULL, 0));
    CHECK(!kemtls_negotiated(NULL, "protocol") && !kemtls_negotiated_json(NULL));
    CHECK(!kemtls_peer_name(NULL, 0) && !kemtls_peer_fingerprint(NULL));
    CHECK(!kemtls_peer_certificate(NULL, 0, &len) && len == 0);
    CHECK(!kemtls_request_der(NULL, &len) && !kemtls_request_key_pem(NULL));
    kemtls_connection_free(NULL);
    kemtls_config_free(NULL);
    kemtls_request_free(NULL);
    CHECK(strcmp(kemtls_status_name(1000), "unknown") == 0 && kemtls_version()[0] != '\0');
}

static void a_connection_needs_the_right_configuration_and_a_name(void) {
    kemtls_config *client, *server;
    kemtls_connection *connection;
    int fd;
    OK(kemtls_client_config(LIST(TRUSTING), &client));
    OK(kemtls_server_config(LIST(SERVING), &server));
    INVALID(kemtls_client_new(server, "localhost", 0, &connection));
    INVALID(kemtls_server_new(client, &connection));
    INVALID(kemtls_server_new(NULL, &connection));
    INVALID(kemtls_server_new(server, NULL));
    INVALID(kemtls_client_new(client, NULL, 0, &connection));
    INVALID(kemtls_client_new(client, "", 0, &connection));
    INVALID(kemtls_client_new(client, "\xff", 0, &connection));
    INVALID(kemtls_client_new(client, "localhost", 2, &connection));
    INVALID(kemtls_socket_connect(client, "no port", NULL, &connection, &fd));
    CHECK(connection == NULL && fd == -1);
    kemtls_config_free(client);
    kemtls_config_free(server);
}

static void wrong_calls_leave_a_connection_unharmed(void) {
    struct pair pair = pair_of(LIST(TRUSTING), LIST(SERVING));
    char buffer[8];
    size_t len;
    INVALID(kemtls_write(pair.client, "a", 1));
    INVALID(kemtls_read(pair.client, buffer, 8, &len));
    INVALID(kemtls_close(pair.client));
    INVALID(kemtls_export(pair.client, "label", NULL, 0, buffer, 8));
    CHECK(kemtls_negotiated(pair.client, "protocol") == NULL);
    INVALID(kemtls_sent(pair.client, 1 << 20));
    INVALID(kemtls_receive(pair.server, NULL, 1));
    INVALID(kemtls_receive(pair.server, "a", (size_t)-1));
    INVALID(kemtls_socket_handshake(pair.client, -1));
    OK(kemtls_receive(pair.server, NULL, 0));
    CHECK(kemtls_handshake(pair.server) == KEMTLS_WANT_READ);
    OK(shake_hands(pair));
    INVALID(kemtls_read(pair.client, buffer, 0, &len));
    INVALID(kemtls_read(pair.client, NULL, 8, &len));
    INVALID(kemtls_read(pair.client, buffer, 8, NULL));
    CHECK(kemtls_negotiated(pair.client, "colour") == NULL);
    OK(kemtls_close(pair.client));
    INVALID(kemtls_write(pair.client, "a", 1));
    OK(kemtls_write(pair.server, "a", 1));
    carry(pair.server, pair.client);
    OK(kemtls_read(pair.client, buffer, 8, &len));
    CHECK(len == 1);
    release(pair);
}

static void both_sides_describe_the_handshake_and_share_its_keys(void) {
    struct pair pair = pair_of(LIST(TRUSTING, "cert", "client.pem", "key", "client.key", "alpn", "a,b"),
                               LIST(SERVING, "client_ca", "ca/root.pem", "alpn", "b"));
    uint8_t ours[32] = {0}, theirs[32] = {1};
    size_t len;
    OK(shake_hands(pair));
    const char *lent = kemtls_negotiated(pair.client, "protocol");
    FIELD(pair.client, "alpn", "b");
    FIELD(pair.client, "pq_authentication", "true");
    FIELD(pair.client, "cache_error", "");
    FIELD(pair.server, "client_auth", "MLKEM768-X25519");
    CHECK(strcmp(kemtls_peer_name(pair.server, 0), "client.test") == 0);
    CHECK(kemtls_peer_name(pair.server, 1) == NULL);
    CHECK(strlen(kemtls_peer_fingerprint(pair.server)) == 64);
    CHECK(kemtls_peer_certificate(pair.client, 0, &len)[0] == 0x30 && len > 1000);
    CHECK(kemtls_peer_certificate(pair.client, 9, &len) == NULL && len == 0);
    OK(kemtls_export(pair.client, "label", "context", 7, ours, 32));
    OK(kemtls_export(pair.server, "label", "context", 7, theirs, 32));
    CHECK(memcmp(ours, theirs, 32) == 0 && strcmp(lent, "kemtls") == 0);
    release(pair);
}

static void a_cut_is_reported_after_the_data_before_it(void) {
    struct pair pair = pair_of(LIST(TRUSTING), LIST(SERVING));
    char buffer[8];
    size_t len;
    OK(shake_hands(pair));
    CHECK(kemtls_read(pair.server, buffer, 8, &len) == KEMTLS_WANT_READ);
    OK(kemtls_write(pair.client, "abc", 3));
    carry(pair.client, pair.server);
    OK(kemtls_receive_end(pair.server));
    OK(kemtls_read(pair.server, buffer, 8, &len));
    CHECK(len == 3 && memcmp(buffer, "abc", 3) == 0);
    CHECK(kemtls_read(pair.server, buffer, 8, &len) == KEMTLS_ERROR_TRUNCATED);
    release(pair);
}

static void *fails_on_another_thread(void *unused) {
    CHECK(kemtls_error_message()[0] == '\0');
    INVALID(kemtls_handshake(NULL));
    return unused;
}

static void a_refusal_reaches_the_peer_and_its_message_stays_with_its_thread(void) {
    struct pair pair = pair_of(LIST("ca", "other/root.pem"), LIST(SERVING));
    pthread_t thread;
    CHECK(shake_hands(pair) == KEMTLS_ERROR_UNTRUSTED && kemtls_error_alert() == -1);
    CHECK(kemtls_handshake(pair.server) == KEMTLS_ERROR_ALERT);
    CHECK(pthread_create(&thread, NULL, fails_on_another_thread, NULL) == 0);
    CHECK(pthread_join(thread, NULL) == 0);
    CHECK(kemtls_error_alert() == 48); /* unknown_ca */
    release(pair);
}

static void a_server_that_hangs_up_on_a_cached_key_is_dialled_again(void) {
    kemtls_config *client, *server;
    struct pair pair;
    OK(kemtls_client_config(LIST(TRUSTING, "cache_in_memory", "true"), &client));
    OK(kemtls_server_config(LIST(SERVING), &server));
    for (int has_key = 0; has_key < 2; has_key++) {
        OK(kemtls_client_new(client, "localhost", KEMTLS_CAN_REDIAL, &pair.client));
        OK(kemtls_server_new(server, &pair.server));
        if (has_key) {
            OK(kemtls_receive_end(pair.client));
            CHECK(kemtls_handshake(pair.client) == KEMTLS_REDIAL);
        }
        OK(shake_hands(pair));
        FIELD(pair.client, "stored_key_declined", has_key ? "true" : "false");
        release(pair);
    }
    kemtls_config_free(client);
    kemtls_config_free(server);
}

static void sockets_that_never_block_carry_more_than_their_buffers_hold(void) {
    static uint8_t sent[1 << 21], received[sizeof sent + 1];
    struct pair pair = pair_of(LIST(TRUSTING), LIST(SERVING));
    size_t written = 0, arrived = 0, len;
    int fds[2], status, stalls = 0;
    for (size_t i = 0; i < sizeof sent; i++) sent[i] = (uint8_t)(i % 251);
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, fds) == 0);
    CHECK(fcntl(fds[0], F_SETFL, O_NONBLOCK) == 0 && fcntl(fds[1], F_SETFL, O_NONBLOCK) == 0);
    do {
        status = kemtls_socket_write(pair.client, fds[0], sent + written, sizeof sent - written, &len);
        written += len;
        stalls += status == KEMTLS_WANT_WRITE;
        if (status == KEMTLS_OK) status = kemtls_socket_close(pair.client, fds[0]);
        CHECK(status <= 0);
        do {
            status = kemtls_socket_read(pair.server, fds[1], received + arrived,
                                        sizeof received - arrived, &len);
            arrived += len;
        } while (len > 0);
    } while (status == KEMTLS_WANT_READ);
    CHECK(status == KEMTLS_OK && stalls > 0);
    CHECK(arrived == sizeof sent && memcmp(sent, received, sizeof sent) == 0);

    /* SIGPIPE would end the program here. */
    close(fds[0]);
    CHECK(kemtls_socket_write(pair.server, fds[1], "a", 1, &len) == KEMTLS_ERROR_IO);
    close(fds[1]);
    release(pair);
}

static void a_silent_peer_times_out_on_a_blocking_socket(void) {
    struct pair pair = pair_of(LIST(TRUSTING), LIST(SERVING, "handshake_timeout_ms", "20"));
    int fds[2];
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, fds) == 0);
    CHECK(kemtls_socket_handshake(pair.server, fds[0]) == KEMTLS_ERROR_TIMEOUT);
    SAYS("20ms");
    close(fds[0]);
    close(fds[1]);
    release(pair);
}

static void both_libraries_work_in_one_program(void) {
    const kemtls_pop_parameters *parameters;
    kemtls_request *request;
    size_t len;
    CHECK(kemtls_pop_find("MLKEM768-X25519", 256, &parameters) == KEMTLS_POP_OK);
    OK(kemtls_request_new(LIST("localhost"), kemtls_pop_kem(parameters), &request));
    CHECK(kemtls_request_der(request, &len) != NULL && len > kemtls_pop_proof_len(parameters));
    CHECK(strstr(kemtls_request_key_pem(request), "BEGIN PRIVATE KEY") != NULL);
    kemtls_request_free(request);
    CHECK(kemtls_request_new(LIST("localhost"), "ML-DSA-65", &request) == KEMTLS_ERROR_CONFIG);
    INVALID(kemtls_request_new(NULL, "ML-KEM-768", &request));
}

int main(void) {
    wrong_options_are_errors_that_name_the_cause();
    a_null_connection_is_an_error_everywhere();
    a_connection_needs_the_right_configuration_and_a_name();
    wrong_calls_leave_a_connection_unharmed();
    both_sides_describe_the_handshake_and_share_its_keys();
    a_cut_is_reported_after_the_data_before_it();
    a_refusal_reaches_the_peer_and_its_message_stays_with_its_thread();
    a_server_that_hangs_up_on_a_cached_key_is_dialled_again();
    sockets_that_never_block_carry_more_than_their_buffers_hold();
    a_silent_peer_times_out_on_a_blocking_socket();
    both_libraries_work_in_one_program();
    return 0;
}
