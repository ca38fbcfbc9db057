// The header is C++ too, and its functions link from there.
#include <kemtls_micro.h>

extern "C" int init_from_cpp(kemtls_micro_client *client, const kemtls_micro_options *options) {
    return kemtls_micro_init(client, options);
}
