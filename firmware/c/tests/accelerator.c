#include "accelerator.h"

/* ---- FIPS 180-4 ---- */

static const uint32_t INITIAL[8] = {
    0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a, 0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19,
};
static const uint32_t CONSTANTS[64] = {
    0x428a2f98, 0x71374491, 0xb5c0fbcf, 0xe9b5dba5, 0x3956c25b, 0x59f111f1, 0x923f82a4, 0xab1c5ed5,
    0xd807aa98, 0x12835b01, 0x243185be, 0x550c7dc3, 0x72be5d74, 0x80deb1fe, 0x9bdc06a7, 0xc19bf174,
    0xe49b69c1, 0xefbe4786, 0x0fc19dc6, 0x240ca1cc, 0x2de92c6f, 0x4a7484aa, 0x5cb0a9dc, 0x76f988da,
    0x983e5152, 0xa831c66d, 0xb00327c8, 0xbf597fc7, 0xc6e00bf3, 0xd5a79147, 0x06ca6351, 0x14292967,
    0x27b70a85, 0x2e1b2138, 0x4d2c6dfc, 0x53380d13, 0x650a7354, 0x766a0abb, 0x81c2c92e, 0x92722c85,
    0xa2bfe8a1, 0xa81a664b, 0xc24b8b70, 0xc76c51a3, 0xd192e819, 0xd6990624, 0xf40e3585, 0x106aa070,
    0x19a4c116, 0x1e376c08, 0x2748774c, 0x34b0bcb5, 0x391c0cb3, 0x4ed8aa4a, 0x5b9cca4f, 0x682e6ff3,
    0x748f82ee, 0x78a5636f, 0x84c87814, 0x8cc70208, 0x90befffa, 0xa4506ceb, 0xbef9a3f7, 0xc67178f2,
};

typedef struct {
    uint32_t hash[8], block[16], len;
} sha256;

static uint32_t rotate(uint32_t word, int bits) {
    return word >> bits | word << (32 - bits);
}

static void append(sha256 *state, uint8_t byte) {
    uint32_t *w = state->block, v[8];
    w[state->len / 4 % 16] = w[state->len / 4 % 16] << 8 | byte;
    if (++state->len % 64) return;
    for (int i = 0; i < 8; i++) v[i] = state->hash[i];
    for (int t = 0; t < 64; t++) {
        uint32_t early = w[(t + 1) % 16], late = w[(t + 14) % 16], a = v[0], e = v[4];
        if (t >= 16)
            w[t % 16] += (rotate(early, 7) ^ rotate(early, 18) ^ early >> 3) + w[(t + 9) % 16] +
                         (rotate(late, 17) ^ rotate(late, 19) ^ late >> 10);
        uint32_t t1 = v[7] + (rotate(e, 6) ^ rotate(e, 11) ^ rotate(e, 25)) + ((e & v[5]) ^ (~e & v[6])) +
                      CONSTANTS[t] + w[t % 16];
        uint32_t t2 = (rotate(a, 2) ^ rotate(a, 13) ^ rotate(a, 22)) + ((a & v[1]) ^ (a & v[2]) ^ (v[1] & v[2]));
        for (int i = 7; i > 0; i--) v[i] = v[i - 1] + (i == 4 ? t1 : 0);
        v[0] = t1 + t2;
    }
    for (int i = 0; i < 8; i++) state->hash[i] += v[i];
}

static int start(void *context, void *state) {
    for (int i = 0; i < 8; i++) ((sha256 *)state)->hash[i] = INITIAL[i];
    return ((accelerator *)context)->status;
}

static int update(void *context, void *state, const uint8_t *data, size_t len) {
    while (len--) append(state, *data++);
    return ((accelerator *)context)->status;
}

static int finish(void *context, void *room, uint8_t digest[32]) {
    sha256 *state = room;
    uint32_t bits = 8 * state->len;
    append(state, 0x80);
    while (state->len % 64 != 56) append(state, 0);
    for (int i = 7; i >= 0; i--) append(state, i < 4 ? (uint8_t)(bits >> 8 * i) : 0);
    for (int i = 0; i < 32; i++) digest[i] = (uint8_t)(state->hash[i / 4] >> (24 - i % 4 * 8));
    ((accelerator *)context)->hashes++;
    return ((accelerator *)context)->status;
}

const kemtls_micro_sha256 accelerator_sha256 = {start, update, finish};

/* ---- FIPS 197 ---- */

static uint8_t twice(uint8_t byte) {
    return (uint8_t)(byte << 1 ^ (byte >> 7) * 0x1b);
}

/* 3 generates the field, so the inverse of its nth power is its (255 - n)th. */
static uint8_t substitute(uint8_t byte) {
    static uint8_t box[256];
    if (!box[0]) {
        uint8_t powers[256] = {1};
        for (int n = 1; n < 256; n++) powers[n] = powers[n - 1] ^ twice(powers[n - 1]);
        for (int n = 0; n < 255; n++) {
            unsigned x = powers[255 - n], spread = x ^ x << 1 ^ x << 2 ^ x << 3 ^ x << 4;
            box[powers[n]] = (uint8_t)(spread ^ spread >> 8 ^ 0x63);
        }
        box[0] = 0x63;
    }
    return box[byte];
}

static void encrypt(const uint8_t *key, uint8_t block[16]) {
    uint8_t round_key[16], shifted[16], constant = 1;
    for (int i = 0; i < 16; i++) block[i] ^= round_key[i] = key[i];
    for (int round = 1; round <= 10; round++, constant = twice(constant)) {
        round_key[0] ^= constant;
        for (int i = 0; i < 16; i++) {
            round_key[i] ^= i < 4 ? substitute(round_key[12 + (i + 1) % 4]) : round_key[i - 4];
            shifted[i] = substitute(block[(i + i % 4 * 4) % 16]);
        }
        for (int i = 0; i < 16; i++) {
            const uint8_t *column = shifted + i / 4 * 4;
            uint8_t mixed = column[0] ^ column[1] ^ column[2] ^ column[3] ^ twice(shifted[i] ^ column[(i + 1) % 4]);
            block[i] = shifted[i] ^ (round < 10 ? mixed : 0) ^ round_key[i];
        }
    }
}

/* ---- SP 800-38D, for texts of less than 4 KB ---- */

static void count(const uint8_t *key, const uint8_t *nonce, uint8_t counter, uint8_t *text, size_t len) {
    uint8_t block[16];
    for (size_t at = 0; at < len; at++) {
        if (at % 16 == 0) {
            for (int i = 0; i < 16; i++) block[i] = i < 12 ? nonce[i] : i == 15 ? counter++ : 0;
            encrypt(key, block);
        }
        text[at] ^= block[at % 16];
    }
}

static void ghash(const uint8_t h[16], uint8_t sum[16], const uint8_t *bytes, size_t len) {
    for (size_t at = 0; at < len; at++) {
        sum[at % 16] ^= bytes[at];
        if (at % 16 != 15 && at + 1 != len) continue;
        uint8_t product[16] = {0};
        for (int bit = 127; bit >= 0; bit--) {
            uint8_t reduction = (product[15] & 1) * 0xe1, mask = sum[bit / 8] << bit % 8 & 0x80 ? 0xff : 0;
            for (int i = 15; i >= 0; i--)
                product[i] = (uint8_t)(product[i] >> 1 ^ (i ? product[i - 1] << 7 : reduction) ^ (h[i] & mask));
        }
        for (int i = 0; i < 16; i++) sum[i] = product[i];
    }
}

static void authenticate(const uint8_t *key, const uint8_t *nonce, const uint8_t *aad, size_t aad_len,
                         const uint8_t *text, size_t len, uint8_t tag[16]) {
    uint8_t h[16] = {0}, bits[16] = {[7] = (uint8_t)(aad_len << 3), [14] = (uint8_t)(len >> 5), (uint8_t)(len << 3)};
    encrypt(key, h);
    for (int i = 0; i < 16; i++) tag[i] = 0;
    ghash(h, tag, aad, aad_len);
    ghash(h, tag, text, len);
    ghash(h, tag, bits, 16);
    count(key, nonce, 1, tag, 16);
}

static int seal(void *context, const uint8_t *key, const uint8_t nonce[12], const uint8_t *aad, size_t aad_len,
                uint8_t *text, size_t len, uint8_t tag[16]) {
    count(key, nonce, 2, text, len);
    authenticate(key, nonce, aad, aad_len, text, len, tag);
    ((accelerator *)context)->records++;
    return ((accelerator *)context)->status;
}

static int unseal(void *context, const uint8_t *key, const uint8_t nonce[12], const uint8_t *aad, size_t aad_len,
                  uint8_t *text, size_t len, const uint8_t tag[16]) {
    uint8_t expected[16], difference = 0;
    authenticate(key, nonce, aad, aad_len, text, len, expected);
    for (int i = 0; i < 16; i++) difference |= expected[i] ^ tag[i];
    if (difference) return KEMTLS_MICRO_ERROR_BAD_RECORD;
    count(key, nonce, 2, text, len);
    ((accelerator *)context)->records++;
    return ((accelerator *)context)->status;
}

const kemtls_micro_cipher accelerator_aes_gcm = {KEMTLS_MICRO_AES_128_GCM, seal, unseal};
