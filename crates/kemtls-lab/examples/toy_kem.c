/* A program that kemtls-lab can measure (docs/external-kems.md).
 *
 *     cc -O2 -o toy toy_kem.c && kemtls-lab algorithms --program toy
 *
 * The KEM is A TOY WITH NO SECURITY: Diffie-Hellman modulo a prime of 61 bits. To measure your
 * own, change the four sizes, the line that describes it, and the three crypto_kem functions,
 * which have the signatures of NIST's submissions. */

#define _DEFAULT_SOURCE
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <time.h>

enum { PUBLIC_KEY = 8, PRIVATE_KEY = 8, CIPHERTEXT = 8, SECRET = 8 };

/* Writes base^exponent. All three are numbers of 8 bytes, in this machine's order. */
static void power(uint8_t *out, const void *base, const uint8_t *exponent) {
    const uint64_t prime = (UINT64_C(1) << 61) - 1;
    uint64_t square, bits, result = 1;
    memcpy(&square, base, 8);
    memcpy(&bits, exponent, 8);
    for (; bits; bits >>= 1) {
        if (bits & 1) result = (uint64_t)((__uint128_t)result * square % prime);
        square = (uint64_t)((__uint128_t)square * square % prime);
    }
    memcpy(out, &result, 8);
}

static int crypto_kem_keypair(uint8_t *public_key, uint8_t *private_key) {
    const uint64_t generator = 37;
    if (getentropy(private_key, PRIVATE_KEY) != 0) return -1;
    power(public_key, &generator, private_key);
    return 0;
}

static int crypto_kem_enc(uint8_t *ciphertext, uint8_t *secret, const uint8_t *public_key) {
    uint8_t ephemeral[PRIVATE_KEY];
    if (crypto_kem_keypair(ciphertext, ephemeral) != 0) return -1;
    power(secret, public_key, ephemeral);
    return 0;
}

static int crypto_kem_dec(uint8_t *secret, const uint8_t *ciphertext, const uint8_t *private_key) {
    power(secret, ciphertext, private_key);
    return 0;
}

/* The rest is the protocol, and fits any KEM. */

static uint8_t pk[PUBLIC_KEY], sk[PRIVATE_KEY], ct[CIPHERTEXT], ss[SECRET];

static void get(uint8_t *bytes, size_t len) {
    for (size_t i = 0; i < len; i++) {
        if (scanf("%2hhx", &bytes[i]) != 1) exit(1);
    }
}

static void put(const uint8_t *bytes, size_t len) {
    putchar(' ');
    for (size_t i = 0; i < len; i++) printf("%02x", bytes[i]);
}

static long long cpu_nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

int main(void) {
    printf("kemtls-kem 1\n");
    printf("kem Toy-DH-61 0 broken classical %d %d %d %d an example, with no security\n",
           PUBLIC_KEY, PRIVATE_KEY, CIPHERTEXT, SECRET);
    printf("ready\n");

    char verb[8];
    long count;
    /* With one KEM on offer, its name in a request can be skipped. */
    while (fflush(stdout) == 0 && scanf("%7s %*s %ld", verb, &count) == 2) {
        int keygen = !strcmp(verb, "keygen"), encaps = !strcmp(verb, "encaps"), failed = 0;
        if (encaps) {
            get(pk, sizeof pk);
        } else if (!keygen) {
            get(sk, sizeof sk);
            get(ct, sizeof ct);
        }

        long long start = cpu_nanoseconds();
        for (long i = 0; i < count; i++) {
            failed |= keygen   ? crypto_kem_keypair(pk, sk)
                      : encaps ? crypto_kem_enc(ct, ss, pk)
                               : crypto_kem_dec(ss, ct, sk);
            /* Keeps the compiler from doing equal calls only once. */
            __asm__ volatile("" : : "r"(pk), "r"(sk), "r"(ct), "r"(ss) : "memory");
        }
        long long nanoseconds = cpu_nanoseconds() - start;

        if (failed) {
            printf("error %s failed\n", verb);
            continue;
        }
        printf("ok %lld", nanoseconds);
        if (keygen) {
            put(pk, sizeof pk);
            put(sk, sizeof sk);
        } else {
            if (encaps) put(ct, sizeof ct);
            put(ss, sizeof ss);
        }
        putchar('\n');
    }
    return 0;
}
