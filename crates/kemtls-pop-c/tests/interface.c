/* The header as a C program uses and misuses it. `cargo xtask possession` builds and runs this. */
#define _POSIX_C_SOURCE 200809L

#include <kemtls_pop.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHECK(condition)                                                                           \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #condition);                        \
            exit(1);                                                                               \
        }                                                                                          \
    } while (0)

static const uint8_t NAME[] = "example.com";

static void sets_are_found_by_name_and_oid(void) {
    const kemtls_pop_parameters *set = NULL, *same = NULL;
    CHECK(kemtls_pop_find("mlkem768", 256, &set) == KEMTLS_POP_OK);
    CHECK(strcmp(kemtls_pop_kem(set), "ML-KEM-768") == 0 && kemtls_pop_parties(set) == 256);
    CHECK(kemtls_pop_public_key_len(set) == 1184 && kemtls_pop_private_key_len(set) == 2404);
    CHECK(kemtls_pop_proof_len(set) == 79073);
    CHECK(kemtls_pop_find_oid(kemtls_pop_oid(set), &same) == KEMTLS_POP_OK && same == set);

    CHECK(kemtls_pop_find("HQC-1\xff", 256, &set) == KEMTLS_POP_UNKNOWN_KEM);
    CHECK(kemtls_pop_find("ML-KEM-768", 31, &set) == KEMTLS_POP_UNKNOWN_PARTIES);
    CHECK(kemtls_pop_find_oid("1.2.3", &set) == KEMTLS_POP_UNKNOWN_OID);
    CHECK(kemtls_pop_find(NULL, 256, &set) == KEMTLS_POP_BAD_ARGUMENT);
    CHECK(kemtls_pop_find("ML-KEM-768", 256, NULL) == KEMTLS_POP_BAD_ARGUMENT);
    CHECK(same == set && kemtls_pop_kem(NULL) == NULL && kemtls_pop_proof_len(NULL) == 0);
    CHECK(strstr(kemtls_pop_message(KEMTLS_POP_NO_RANDOMNESS), "randomness"));
    CHECK(strstr(kemtls_pop_message(KEMTLS_POP_FAILED), "failed") && kemtls_pop_message(-1));
}

static void *a_key_is_proved_once(void *kem) {
    const kemtls_pop_parameters *set;
    CHECK(kemtls_pop_find(kem, 32, &set) == KEMTLS_POP_OK);
    size_t key_len = kemtls_pop_public_key_len(set), secret_len = kemtls_pop_private_key_len(set);
    size_t proof_len = kemtls_pop_proof_len(set);
    uint8_t *key = malloc(key_len), *secret = malloc(secret_len), *proof = malloc(proof_len);
    kemtls_pop_pending *pending = NULL;

#define GENERATE(set, name, len, out) kemtls_pop_generate(set, name, sizeof NAME, 1, key, len, out)
    CHECK(GENERATE(NULL, NAME, key_len, &pending) == KEMTLS_POP_BAD_ARGUMENT);
    CHECK(GENERATE(set, NULL, key_len, &pending) == KEMTLS_POP_BAD_ARGUMENT);
    CHECK(GENERATE(set, NAME, key_len - 1, &pending) == KEMTLS_POP_BAD_ARGUMENT);
    CHECK(GENERATE(set, NAME, key_len, NULL) == KEMTLS_POP_BAD_ARGUMENT);
    CHECK(GENERATE(set, NAME, key_len, &pending) == KEMTLS_POP_OK);
    kemtls_pop_discard(&pending);
    CHECK(pending == NULL);
    kemtls_pop_discard(&pending);
    kemtls_pop_discard(NULL);
    CHECK(GENERATE(set, NAME, key_len, &pending) == KEMTLS_POP_OK);

#define PROVE(len) kemtls_pop_prove(&pending, NULL, 0, secret, secret_len, proof, len)
    pid_t child = fork();
    if (child == 0) {
        _exit(PROVE(proof_len));
    }
    int status;
    CHECK(waitpid(child, &status, 0) == child && WEXITSTATUS(status) == KEMTLS_POP_FORKED);
    CHECK(PROVE(proof_len - 1) == KEMTLS_POP_BAD_ARGUMENT && pending != NULL);
    CHECK(PROVE(proof_len) == KEMTLS_POP_OK && pending == NULL);
    CHECK(PROVE(proof_len) == KEMTLS_POP_BAD_ARGUMENT);

#define VERIFY(key_len, name_len, proof, proof_len)                                                \
    kemtls_pop_verify(set, key, key_len, NAME, name_len, NULL, 0, proof, proof_len, 2)
    CHECK(VERIFY(key_len, sizeof NAME, proof, proof_len) == KEMTLS_POP_OK);
    CHECK(VERIFY(key_len, sizeof NAME - 1, proof, proof_len) == KEMTLS_POP_REFUSED);
    CHECK(VERIFY(key_len - 1, sizeof NAME, proof, proof_len) == KEMTLS_POP_BAD_PUBLIC_KEY);
    CHECK(VERIFY(key_len, sizeof NAME, NULL, 0) == KEMTLS_POP_BAD_PROOF);
    CHECK(VERIFY(key_len, sizeof NAME, NULL, proof_len) == KEMTLS_POP_BAD_ARGUMENT);
    CHECK(VERIFY(key_len, sizeof NAME, proof, SIZE_MAX) == KEMTLS_POP_BAD_ARGUMENT);
    free(key);
    free(secret);
    free(proof);
    return NULL;
}

int main(void) {
    sets_are_found_by_name_and_oid();

    /* On no more stack than the header asks for. */
    char *kems[] = {"MLKEM768-X25519", "MLKEM1024-P521", "FrodoKEM-640"};
    pthread_attr_t small;
    CHECK(pthread_attr_init(&small) == 0 && pthread_attr_setstacksize(&small, 128 << 10) == 0);
    for (size_t i = 0; i < sizeof kems / sizeof *kems; i++) {
        pthread_t thread;
        CHECK(pthread_create(&thread, &small, a_key_is_proved_once, kems[i]) == 0);
        CHECK(pthread_join(thread, NULL) == 0);
    }
    return 0;
}
