/* Post-quantum TLS 1.3 and KEMTLS. See docs/c.md, and docs/bindings.md for the options, the
 * causes of errors and the negotiated fields.
 *
 * Ownership. Every argument is borrowed for the call alone, except by the functions that end in
 * _free, which take NULL too. An output that is "yours" must go to its _free function once, and is
 * NULL after a failure. A result that is "lent" must not be freed or changed. Outputs overlap no
 * other argument. A pointer to 0 bytes may be NULL; any other NULL is an error unless it is
 * allowed below.
 *
 * Threads. A configuration may be used by many threads at once, and a connection by one at a time.
 */
#ifndef KEMTLS_H
#define KEMTLS_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Statuses ---- */

/* What the functions that give an int return. Those above 0 are errors, to which later versions
 * may add. Those below 0 say what to do before calling again. */
enum {
    KEMTLS_OK = 0,
    KEMTLS_WANT_READ = -1,  /* more bytes must come from the peer */
    KEMTLS_WANT_WRITE = -2, /* the socket must become writable */
    KEMTLS_REDIAL = -3,     /* see KEMTLS_CAN_REDIAL */

    KEMTLS_ERROR_INVALID_ARGUMENT = 1,
    KEMTLS_ERROR_CONFIG = 2,
    KEMTLS_ERROR_FILE = 3,
    KEMTLS_ERROR_IO = 4,
    KEMTLS_ERROR_TIMEOUT = 5,
    KEMTLS_ERROR_TRUNCATED = 6,
    KEMTLS_ERROR_WRONG_NAME = 7,
    KEMTLS_ERROR_UNTRUSTED = 8,
    KEMTLS_ERROR_EXPIRED = 9,
    KEMTLS_ERROR_REVOKED = 10,
    KEMTLS_ERROR_NOT_PINNED = 11,
    KEMTLS_ERROR_BAD_CERTIFICATE = 12,
    KEMTLS_ERROR_CERTIFICATE_REQUIRED = 13,
    KEMTLS_ERROR_REQUIREMENT = 14,
    KEMTLS_ERROR_DOWNGRADE = 15,
    KEMTLS_ERROR_INCOMPATIBLE = 16,
    KEMTLS_ERROR_ALERT = 17,
    KEMTLS_ERROR_NOT_TLS = 18,
    KEMTLS_ERROR_TOO_LARGE = 19,
    KEMTLS_ERROR_KEPT_CERTIFICATE_DECLINED = 20,
    KEMTLS_ERROR_PROTOCOL = 21,
    KEMTLS_ERROR_INTERNAL = 22
};

/* The name of any status, such as "wrong_name". It is lent for ever. */
const char *kemtls_status_name(int status);

/* The explanation of this thread's last error, or "". It is lent until the thread's next error. */
const char *kemtls_error_message(void);

/* The number of the peer's alert, if that was this thread's last error, and otherwise -1. */
int kemtls_error_alert(void);

/* The library's version, such as "0.1.0". It is lent for ever. */
const char *kemtls_version(void);

/* ---- Configurations ---- */

/* Roots, keys and settings, with the caches and tickets that its connections share. */
typedef struct kemtls_config kemtls_config;

/* `options` holds names and values in turn, and ends with NULL:
 *
 *     const char *options[] = {"ca", "ca/root.pem", "require", "pq-kex,pq-auth", NULL};
 *
 * NULL stands for no options. The files are read here. *config is yours. */
int kemtls_client_config(const char *const *options, kemtls_config **config);
int kemtls_server_config(const char *const *options, kemtls_config **config);

/* The limit on a handshake. The socket helpers keep to it, and your own I/O should. */
int kemtls_config_handshake_timeout(const kemtls_config *config, uint64_t *milliseconds);

/* Connections that were made from it go on working. */
void kemtls_config_free(kemtls_config *config);

/* ---- Connections ---- */

/* One side of a connection. It has no transport and no clock, and never waits. The only files
 * that it touches are those of the options `cache` and `key_log`, during a handshake.
 *
 * After every call, a failed one too, send what kemtls_outgoing gives: it may hold an alert. A
 * failure of the peer or the transport is final, and later handshakes and reads give it again. */
typedef struct kemtls_connection kemtls_connection;

/* A flag: the caller can open another transport. kemtls_handshake may then give KEMTLS_REDIAL,
 * twice at most, where a cached key or a kept certificate did not work. The connection has then
 * started anew: close the transport, open a new one, and go on. */
#define KEMTLS_CAN_REDIAL 1u

/* `name` is the host name or address that the server's certificate must have. `flags` is 0 or
 * KEMTLS_CAN_REDIAL. *connection is yours. */
int kemtls_client_new(const kemtls_config *config, const char *name, uint32_t flags,
                      kemtls_connection **connection);
int kemtls_server_new(const kemtls_config *config, kemtls_connection **connection);

/* Wipes its keys. It sends nothing, and closes no socket. */
void kemtls_connection_free(kemtls_connection *connection);

/* Takes a copy of bytes from the peer, cut anywhere. Give it more only after KEMTLS_WANT_READ,
 * since it keeps them all. The next kemtls_handshake or kemtls_read reports what came of them. */
int kemtls_receive(kemtls_connection *connection, const void *bytes, size_t len);

/* Says that no more bytes will come: the transport has ended, failed or timed out. */
int kemtls_receive_end(kemtls_connection *connection);

/* The bytes to send to the peer, which may be none. *bytes is lent until the next call with this
 * connection. kemtls_sent drops the first `len` of them. */
int kemtls_outgoing(kemtls_connection *connection, const uint8_t **bytes, size_t *len);
int kemtls_sent(kemtls_connection *connection, size_t len);

/* Gives KEMTLS_OK once the peer is authenticated. Until then all that follows here is an error. */
int kemtls_handshake(kemtls_connection *connection);

/* Copies out up to `capacity` bytes of data, where `capacity` is above 0. KEMTLS_OK with a *len of
 * 0 is the peer's close_notify; an end without it is KEMTLS_ERROR_TRUNCATED. Call it until
 * KEMTLS_WANT_READ before you wait for the transport. */
int kemtls_read(kemtls_connection *connection, void *buffer, size_t capacity, size_t *len);

/* Encrypts all of `data` into the outgoing bytes. */
int kemtls_write(kemtls_connection *connection, const void *data, size_t len);

/* Ends our direction with close_notify. The peer may go on sending. */
int kemtls_close(kemtls_connection *connection);

/* Fills `out` with keying material (RFC 8446, section 7.5). */
int kemtls_export(kemtls_connection *connection, const char *label, const void *context,
                  size_t context_len, void *out, size_t out_len);

/* ---- What was negotiated ----
 *
 * The results are lent until the connection is freed. They are NULL after an error. */

/* One field, such as "protocol" or "alpn", as text. A flag is "true" or "false", and a field that
 * does not apply is "". */
const char *kemtls_negotiated(kemtls_connection *connection, const char *field);

/* All the fields, as a JSON object on one line. */
const char *kemtls_negotiated_json(kemtls_connection *connection);

/* The SHA-256 of the peer's SubjectPublicKeyInfo in hexadecimal, or "" for an anonymous client. */
const char *kemtls_peer_fingerprint(kemtls_connection *connection);

/* The names in the peer's certificate, and the DER certificates of its validated chain, leaf
 * first. Past the last they give NULL. A pinned server and an anonymous client have none. */
const char *kemtls_peer_name(kemtls_connection *connection, size_t index);
const uint8_t *kemtls_peer_certificate(kemtls_connection *connection, size_t index, size_t *len);

/* ---- Helpers for a stream socket ----
 *
 * These carry the bytes over `fd`, which stays yours to close. They wait if it is blocking. If it
 * is not, or its SO_RCVTIMEO or SO_SNDTIMEO passes, they give KEMTLS_WANT_READ or
 * KEMTLS_WANT_WRITE. They raise no SIGPIPE, and each finishes the handshake first. */

/* Dials "HOST:PORT" and runs a client's handshake, again if that is needed. `name` may be NULL,
 * for HOST. *connection is yours, and so is *fd, a blocking socket, which is -1 after a failure. */
int kemtls_socket_connect(const kemtls_config *config, const char *address, const char *name,
                          kemtls_connection **connection, int *fd);

/* Gives KEMTLS_ERROR_TIMEOUT once the limit on a handshake has passed since the first call. So an
 * event loop should call it now and then, even for a socket that stays silent. */
int kemtls_socket_handshake(kemtls_connection *connection, int fd);

/* As kemtls_read. */
int kemtls_socket_read(kemtls_connection *connection, int fd, void *buffer, size_t capacity,
                       size_t *len);

/* KEMTLS_OK means that all was sent. After a status below 0, *taken bytes are the connection's:
 * call again with the rest, even if that is empty. */
int kemtls_socket_write(kemtls_connection *connection, int fd, const void *data, size_t len,
                        size_t *taken);

/* Sends close_notify. If the peer may still send, read to the end before you close `fd`, since
 * TCP otherwise discards what it has yet to deliver. */
int kemtls_socket_close(kemtls_connection *connection, int fd);

/* ---- Certificate requests ---- */

/* A new KEM key, and its PKCS#10 request with a proof of possession. See docs/requests.md: the
 * proof has had no outside review, and this is not FIPS 203 key generation. */
typedef struct kemtls_request kemtls_request;

/* `names` ends with NULL. `kem` is a name such as "MLKEM768-X25519". *request is yours. */
int kemtls_request_new(const char *const *names, const char *kem, kemtls_request **request);

/* The request, and the private key. Both are lent until kemtls_request_free, which wipes the key. */
const uint8_t *kemtls_request_der(const kemtls_request *request, size_t *len);
const char *kemtls_request_key_pem(const kemtls_request *request);
void kemtls_request_free(kemtls_request *request);

#ifdef __cplusplus
}
#endif

#endif
