/* Two sessions of a library that has no hash or cipher of its own. One ends in a failure of the
 * hardware, and one in a forged record. */
#include "accelerator.h"
#include "check.h"

static kemtls_micro_client client;
static uint8_t memory[KEMTLS_MICRO_MEMORY_ML_KEM_512];
static accelerator hardware;

int main(void) {
    static const uint8_t forged[5 + 20] = {23, 3, 3, 0, 20};
    size_t len;
    kemtls_micro_options options = usual_options();
    options.context = &hardware;
    options.sha256 = &accelerator_sha256;
    FAILS(kemtls_micro_init(&client, &options), HOOKS);
    kemtls_micro_cipher unknown = accelerator_aes_gcm;
    unknown.kind = 0;
    options.cipher = &unknown;
    FAILS(kemtls_micro_init(&client, &options), HOOKS);
    options.cipher = &accelerator_aes_gcm;
    if (link_report(kemtls_micro_init(&client, &options))) return 1;

    OK(link_open(&client, memory, sizeof memory));
    CHECK(echoes(&client) && hardware.hashes > 0 && hardware.records > 0);
    hardware.status = -1;
    FAILS(kemtls_micro_write(&client, "secret", 6, &len), HARDWARE);
    const uint8_t *bytes;
    CHECK(!kemtls_micro_outgoing(&client, &bytes, &len) && len == 0);

    hardware.status = 0;
    OK(link_open(&client, memory, sizeof memory));
    CHECK(echoes(&client));
    FAILS(kemtls_micro_receive(&client, forged, sizeof forged, &len), BAD_RECORD);
    return verdict();
}
