/* What the test programs share. Each prints the checks that fail, or else "passed". */
#include "../examples/board.h"
#include "../examples/link.h"

static int failures;

static void check(bool holds, const char *claim) {
    if (holds) return;
    failures++;
    board_print("error: not ");
    board_print(claim);
    board_print("\n");
}

#define CHECK(claim) check(claim, #claim)
#define OK(call) check((call) == KEMTLS_MICRO_OK, #call)
#define FAILS(call, error) check((call) == KEMTLS_MICRO_ERROR_##error, #error ": " #call)

static int verdict(void) {
    if (!failures) board_print("passed\n");
    return failures;
}

static kemtls_micro_options usual_options(void) {
    return (kemtls_micro_options){.keys = kemtls_keys, .keys_len = kemtls_keys_len, .random = board_random};
}

/* Whether a short text comes back from the echo server. */
static bool echoes(kemtls_micro_client *client) {
    char back[2] = "";
    return !link_write(client, "hi", 2) && !link_read(client, back, 2) && back[0] == 'h' && back[1] == 'i';
}
