/* A blocking client. It sends a message, and prints the answer and what was negotiated.
 *
 *     client localhost:4433 hello ca ca/root.pem
 */
#include <kemtls.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static int converse(kemtls_connection *connection, int fd, const char *message) {
    char buffer[16384];
    size_t len;
    int status = kemtls_socket_write(connection, fd, message, strlen(message), &len);
    if (status == KEMTLS_OK) status = kemtls_socket_close(connection, fd);
    while (status == KEMTLS_OK) {
        status = kemtls_socket_read(connection, fd, buffer, sizeof buffer, &len);
        if (len == 0) break;
        fwrite(buffer, 1, len, stdout);
    }
    return status;
}

int main(int argc, char **argv) {
    kemtls_config *config = NULL;
    kemtls_connection *connection = NULL;
    int fd = -1, status;
    if (argc < 3) {
        fprintf(stderr, "usage: %s HOST:PORT MESSAGE [OPTION VALUE]...\n", argv[0]);
        return 2;
    }

    /* argv ends with NULL, as a list of options does. */
    status = kemtls_client_config((const char *const *)argv + 3, &config);
    if (status == KEMTLS_OK) status = kemtls_socket_connect(config, argv[1], NULL, &connection, &fd);
    if (status == KEMTLS_OK) {
        fprintf(stderr, "%s with %s\n", kemtls_negotiated(connection, "protocol"),
                kemtls_negotiated(connection, "group"));
        status = converse(connection, fd, argv[2]);
        close(fd);
    }
    if (status != KEMTLS_OK) {
        fprintf(stderr, "%s: %s\n", kemtls_status_name(status), kemtls_error_message());
    }
    kemtls_connection_free(connection);
    kemtls_config_free(config);
    return status != KEMTLS_OK;
}
