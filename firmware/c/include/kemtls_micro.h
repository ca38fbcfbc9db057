/* A KEMTLS client for microcontrollers, which takes and gives bytes and never waits. See
 * docs/microcontrollers-c.md.
 *
 * Arguments. Each is borrowed for the call alone, unless it "must last". Outputs overlap no other
 * argument, and after a failure are 0, NULL or, for an alert, -1. A pointer to 0 bytes may be NULL.
 * Any other NULL is an error, unless it is allowed below.
 *
 * Threads and interrupts. One call runs at a time, whatever its client. A call that overlaps
 * another does nothing and gives KEMTLS_MICRO_ERROR_BUSY, after which it may be repeated.
 */
#ifndef KEMTLS_MICRO_H
#define KEMTLS_MICRO_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Sizes, in bytes ---- */

/* A connection's memory, by the largest of the server's key, the spare and the device's own. They
 * allow for records of 512 bytes, a server name of 64 and two protocols of 10. For more, ask
 * kemtls_micro_memory_size. */
#define KEMTLS_MICRO_MEMORY_ML_KEM_512 5876
#define KEMTLS_MICRO_MEMORY_ML_KEM_768 7348
#define KEMTLS_MICRO_MEMORY_HYBRID 7636
#define KEMTLS_MICRO_MEMORY_ML_KEM_1024 8980

/* Enough stack for any call with any key. Your callbacks and interrupts come on top. */
#define KEMTLS_MICRO_STACK 6144

#define KEMTLS_MICRO_CLIENT_WORDS 96
#define KEMTLS_MICRO_MAX_PROTOCOLS 4
#define KEMTLS_MICRO_REMEMBERED_LEN 8
#define KEMTLS_MICRO_SHA256_STATE_LEN 256

/* ---- Statuses ---- */

/* What the functions return. Those above 0 are errors, to which later versions may add. Those below
 * 0 say what to do before calling again. */
enum {
    KEMTLS_MICRO_OK = 0,
    KEMTLS_MICRO_WANT_READ = -1,  /* give kemtls_micro_receive more bytes */
    KEMTLS_MICRO_WANT_WRITE = -2, /* send what kemtls_micro_outgoing gives */

    /* The call was refused. */
    KEMTLS_MICRO_ERROR_INVALID_ARGUMENT = 1,
    KEMTLS_MICRO_ERROR_BUSY = 2,
    KEMTLS_MICRO_ERROR_NOT_INITIALIZED = 3, /* or the client was moved or copied */
    KEMTLS_MICRO_ERROR_NOT_CONNECTED = 4,
    KEMTLS_MICRO_ERROR_CLOSED = 5,
    KEMTLS_MICRO_ERROR_NO_RETRY = 6,
    KEMTLS_MICRO_ERROR_MEMORY_TOO_SMALL = 7,
    KEMTLS_MICRO_ERROR_HOOKS = 8,           /* sha256 or cipher does not suit how the library was built */
    KEMTLS_MICRO_ERROR_NO_KEYS = 9,         /* such as erased flash */
    KEMTLS_MICRO_ERROR_DAMAGED_KEYS = 10,
    KEMTLS_MICRO_ERROR_NEWER_KEYS = 11,     /* they are in the format of a later release */
    KEMTLS_MICRO_ERROR_UNSUPPORTED_KEY = 12, /* such as a hybrid, without KEMTLS_MICRO_HYBRID */

    /* The connection has failed. */
    KEMTLS_MICRO_ERROR_NO_RANDOMNESS = 13,
    KEMTLS_MICRO_ERROR_HARDWARE = 14,     /* the board's hash or cipher failed */
    KEMTLS_MICRO_ERROR_KEY_DECLINED = 15, /* the server has another key, or wants a certificate */
    KEMTLS_MICRO_ERROR_ALERT = 16,        /* see kemtls_micro_alert */
    KEMTLS_MICRO_ERROR_NOT_TLS = 17,
    KEMTLS_MICRO_ERROR_TOO_LARGE = 18,    /* a record or a message of the server's */
    KEMTLS_MICRO_ERROR_BAD_RECORD = 19,   /* it does not decrypt */
    KEMTLS_MICRO_ERROR_PROTOCOL = 20
};

/* The name of any status, such as "key_declined". It lasts for ever. */
const char *kemtls_micro_status_name(int status);

/* ---- What the board brings ---- */

/* Each callback gets the options' context, and returns 0 for success. */

/* SHA-256. Several hashes run at once, so all of one's state must be in `state`, which has
 * KEMTLS_MICRO_SHA256_STATE_LEN bytes aligned to 8. It is zeros at the start, is copied to fork the
 * hash, and is wiped at the end. `data` may lie in flash, at any alignment. */
typedef struct {
    int (*start)(void *context, void *state);
    int (*update)(void *context, void *state, const uint8_t *data, size_t len);
    int (*finish)(void *context, void *state, uint8_t digest[32]);
} kemtls_micro_sha256;

enum { KEMTLS_MICRO_AES_128_GCM = 1, KEMTLS_MICRO_CHACHA20_POLY1305 = 2 };

/* A cipher, whose key has 16 bytes for AES and 32 for ChaCha20. It works in place on `text`, which
 * is in RAM at any alignment. `open` must compare the tag in constant time, and return
 * KEMTLS_MICRO_ERROR_BAD_RECORD if it is wrong. */
typedef struct {
    int kind;
    int (*seal)(void *context, const uint8_t *key, const uint8_t nonce[12], const uint8_t *aad,
                size_t aad_len, uint8_t *text, size_t len, uint8_t tag[16]);
    int (*open)(void *context, const uint8_t *key, const uint8_t nonce[12], const uint8_t *aad,
                size_t aad_len, uint8_t *text, size_t len, const uint8_t tag[16]);
} kemtls_micro_cipher;

/* ---- A client ---- */

/* Start from all zeros. Only `keys` and `random` are required. */
typedef struct {
    /* What `kemtls device keys` wrote. More bytes may follow it. It must last, and can be in flash. */
    const void *keys;
    size_t keys_len;
    /* Later output of that command, whose server key and spare replace those of `keys`. It must last.
     * With it, give the `memory_size` that you have for a connection. Keys that need more are then
     * refused, so adopt an update only once kemtls_micro_init has taken it. Take an update only from
     * a connection for which kemtls_micro_uses_spare is true: the other key may have been stolen. */
    const void *server_keys;
    size_t server_keys_len;
    size_t memory_size;
    /* The protocols to offer (ALPN), preferred first, up to the first NULL. The strings must last. */
    const char *alpn[KEMTLS_MICRO_MAX_PROTOCOLS];
    /* The most data in a record, from 64 to 16,384. 0 means 512. */
    size_t record_size;
    /* Fills `bytes` from a hardware source, or from a generator that one has seeded since the last
     * reset. Whoever can guess them can read the traffic and pose as the server. */
    int (*random)(void *context, uint8_t *bytes, size_t len);
    /* Each is required if the library is built with KEMTLS_MICRO_BOARD_SHA256 or
     * KEMTLS_MICRO_BOARD_CIPHER, and must otherwise be NULL. */
    const kemtls_micro_sha256 *sha256;
    const kemtls_micro_cipher *cipher;
    /* For the callbacks, or NULL. It must last. */
    void *context;
} kemtls_micro_options;

/* Keys, settings and at most one connection. It must stay where it was initialized. */
typedef struct {
    uintptr_t opaque[KEMTLS_MICRO_CLIENT_WORDS];
} kemtls_micro_client;

/* Checks the keys and the options. Whatever `client` held is forgotten, so disconnect it first. */
int kemtls_micro_init(kemtls_micro_client *client, const kemtls_micro_options *options);

/* The bytes of memory that this client's connections need. */
int kemtls_micro_memory_size(kemtls_micro_client *client, size_t *size);

/* Which server key worked last, and whether the server keeps our certificate. These bytes are no
 * secret. Store them when a handshake has changed them, and restore them after a reset. Erased
 * flash, and what was stored for other keys, are ignored. */
int kemtls_micro_remembered(kemtls_micro_client *client, uint8_t bytes[KEMTLS_MICRO_REMEMBERED_LEN]);
int kemtls_micro_restore(kemtls_micro_client *client, const uint8_t bytes[KEMTLS_MICRO_REMEMBERED_LEN]);

/* Whether the last handshake that succeeded used the spare key. */
int kemtls_micro_uses_spare(kemtls_micro_client *client, bool *uses_spare);

/* ---- Its connection ---- */

/* Computes the ClientHello, for a new transport. Any earlier connection is disconnected. `memory`
 * has any alignment, and is the library's until the client is disconnected. */
int kemtls_micro_connect(kemtls_micro_client *client, void *memory, size_t size);

/* After a handshake or its transport has failed, starts the next attempt, for a new transport: with
 * our whole chain where it was only named, and then with the server's other key. Gives
 * KEMTLS_MICRO_ERROR_NO_RETRY, and changes nothing, if there is none. */
int kemtls_micro_retry(kemtls_micro_client *client);

/* Gives KEMTLS_MICRO_OK once the server has proved that it holds its key, and no bytes wait to be
 * sent. An error of the handshake or of a record is final, and this repeats it. */
int kemtls_micro_handshake(kemtls_micro_client *client);

/* The next bytes to send, or a `len` of 0. After a failure they are the alert for it. They stay
 * where they are until they are reported as sent, or the connection is disconnected or retried. */
int kemtls_micro_outgoing(kemtls_micro_client *client, const uint8_t **bytes, size_t *len);
int kemtls_micro_sent(kemtls_micro_client *client, size_t len);

/* Takes bytes that have arrived. It takes fewer than `len` while data waits to be read or the
 * ClientHello to be sent, so keep the rest for later. */
int kemtls_micro_receive(kemtls_micro_client *client, const void *bytes, size_t len, size_t *taken);

/* Gives the server's data, in a buffer of at least one byte. Success with a `len` of 0 means that
 * the server has closed its direction. A transport that ends before that was cut short. */
int kemtls_micro_read(kemtls_micro_client *client, void *buffer, size_t size, size_t *len);

/* Takes at most one record of data, which is then outgoing. */
int kemtls_micro_write(kemtls_micro_client *client, const void *data, size_t len, size_t *taken);

/* Tells the server, in bytes that are then outgoing, that no more data follows. It may still send some. */
int kemtls_micro_close(kemtls_micro_client *client);

/* Drops the connection, if there is one, and wipes its memory. It sends nothing. */
int kemtls_micro_disconnect(kemtls_micro_client *client);

/* The protocol that was agreed, as one of the options' strings, or NULL. */
int kemtls_micro_alpn(kemtls_micro_client *client, const char **protocol);

/* The number of the server's alert (RFC 8446, section 6), or -1 if it has sent none. */
int kemtls_micro_alert(kemtls_micro_client *client, int *alert);

/* ---- What a program defines with KEMTLS_MICRO_OWN_PORT, in place of src/port.c ---- */

/* These enclose each call, which is refused if the first returns false. With an RTOS's mutex, calls
 * wait for each other. A core without compare-and-swap (Cortex-M0+, RV32IMC) needs your own if
 * calls come from two cores or from unprivileged code. */
bool kemtls_micro_lock(void);
void kemtls_micro_unlock(void);

/* Called if the library finds its own memory overwritten, or has a bug. It must not return. The
 * default runs an instruction that traps. */
void kemtls_micro_panic(void);

#ifdef __cplusplus
}
#endif

#endif
