/* SHA-256 and AES-128-GCM that stand in for a board's hardware. They are not constant-time. */
#include <kemtls_micro.h>

/* The callbacks' context. */
typedef struct {
    unsigned hashes, records;
    /* What each call returns. */
    int status;
} accelerator;

extern const kemtls_micro_sha256 accelerator_sha256;
extern const kemtls_micro_cipher accelerator_aes_gcm;
