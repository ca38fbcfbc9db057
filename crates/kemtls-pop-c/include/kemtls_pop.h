/* Verifiable generation of ML-KEM, FrodoKEM and hybrid keys. See docs/possession.md.
 *
 * The construction has had no outside review, and it is not FIPS 203 key generation.
 *
 * Any thread may call any function. A pointer to 0 bytes may be NULL. An output has exactly the
 * length that the parameters give, overlaps no other argument, and is written only on success.
 * `threads` is the most to use, the caller's among them; 0 is one for each core. A calling thread
 * needs 128 KiB of free stack.
 */
#ifndef KEMTLS_POP_H
#define KEMTLS_POP_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* What the functions that give an int return. Later versions may add failures. */
enum {
    KEMTLS_POP_OK = 0,
    KEMTLS_POP_BAD_ARGUMENT = 1, /* a NULL, or an output of the wrong length */
    KEMTLS_POP_UNKNOWN_KEM = 2,
    KEMTLS_POP_UNKNOWN_PARTIES = 3,
    KEMTLS_POP_UNKNOWN_OID = 4,
    KEMTLS_POP_BAD_PUBLIC_KEY = 5, /* its length or its encoding */
    KEMTLS_POP_BAD_PROOF = 6,      /* its length or its encoding */
    KEMTLS_POP_REFUSED = 7,        /* no proof for this key and these contexts */
    KEMTLS_POP_NO_RANDOMNESS = 8,
    KEMTLS_POP_FORKED = 9, /* the pending key is the parent process's */
    KEMTLS_POP_FAILED = 10
};

/* A sentence for any status. Do not free it. */
const char *kemtls_pop_message(int status);

/* A KEM and a number of parties. These and their strings live for ever. */
typedef struct kemtls_pop_parameters kemtls_pop_parameters;

/* `kem` is a name such as "MLKEM768-X25519". `parties` is 32, 256 (the usual), 1024 or 65536. */
int kemtls_pop_find(const char *kem, uint32_t parties, const kemtls_pop_parameters **found);

/* `oid` is the dotted OID of a request's signature algorithm. */
int kemtls_pop_find_oid(const char *oid, const kemtls_pop_parameters **found);

/* For NULL these give NULL or 0. */
const char *kemtls_pop_kem(const kemtls_pop_parameters *parameters);
const char *kemtls_pop_oid(const kemtls_pop_parameters *parameters);
uint32_t kemtls_pop_parties(const kemtls_pop_parameters *parameters);
size_t kemtls_pop_public_key_len(const kemtls_pop_parameters *parameters);
size_t kemtls_pop_private_key_len(const kemtls_pop_parameters *parameters);
size_t kemtls_pop_proof_len(const kemtls_pop_parameters *parameters);

/* A key whose proof awaits the rest of the request. Two proofs would reveal the private key, so
 * keep one copy of the pointer, in one thread at a time. */
typedef struct kemtls_pop_pending kemtls_pop_pending;

/* Makes a key, bound to `ctx1`: what is known of the request before the key exists. */
int kemtls_pop_generate(const kemtls_pop_parameters *parameters,
                        const uint8_t *ctx1, size_t ctx1_len, uint32_t threads,
                        uint8_t *public_key, size_t public_key_len,
                        kemtls_pop_pending **pending);

/* Binds the key to `ctx2`, usually the finished request. Unless the result is
 * KEMTLS_POP_BAD_ARGUMENT, this frees *pending and sets it to NULL. The private key is the content
 * of PKCS#8's privateKey; wipe it after use. */
int kemtls_pop_prove(kemtls_pop_pending **pending, const uint8_t *ctx2, size_t ctx2_len,
                     uint8_t *private_key, size_t private_key_len,
                     uint8_t *proof, size_t proof_len);

/* Wipes and frees *pending, if there is one, and sets it to NULL. */
void kemtls_pop_discard(kemtls_pop_pending **pending);

/* Only KEMTLS_POP_OK means that the proof is good. The time grows with the parties, so a service
 * should hold them to a list of its own first. */
int kemtls_pop_verify(const kemtls_pop_parameters *parameters,
                      const uint8_t *public_key, size_t public_key_len,
                      const uint8_t *ctx1, size_t ctx1_len,
                      const uint8_t *ctx2, size_t ctx2_len,
                      const uint8_t *proof, size_t proof_len, uint32_t threads);

#ifdef __cplusplus
}
#endif

#endif
