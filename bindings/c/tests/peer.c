/* C's client and server in the test matrix. xtask/src/bindings/matrix.rs says what they do. */
#define _POSIX_C_SOURCE 200809L
#include <arpa/inet.h>
#include <kemtls.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char line[65536];
static size_t line_len;

/* Appends to the line until it is whole, or until close_notify. */
static int receive(kemtls_connection *connection, int fd, int until_newline) {
    size_t len;
    int status;
    do {
        status = kemtls_socket_read(connection, fd, line + line_len, sizeof line - line_len, &len);
        line_len += len;
    } while (len > 0 && !(until_newline && line[line_len - 1] == '\n'));
    return status;
}

static void finish(int status, kemtls_connection *connection, int fd) {
    if (status == KEMTLS_OK) puts(kemtls_negotiated_json(connection));
    else printf("{\"error\": \"%s\"}\n", kemtls_status_name(status));
    fflush(stdout);
    kemtls_connection_free(connection);
    if (fd >= 0) close(fd);
}

static void client(const char *port, const char *name, const char *const *options) {
    kemtls_config *config;
    kemtls_connection *connection = NULL;
    char address[64];
    size_t taken;
    int fd = -1, status = kemtls_client_config(options, &config);
    snprintf(address, sizeof address, "127.0.0.1:%s", port);
    line_len = fread(line, 1, sizeof line, stdin);
    if (!status) status = kemtls_socket_connect(config, address, name, &connection, &fd);
    if (!status) status = kemtls_socket_write(connection, fd, line, line_len, &taken);
    line_len = 0;
    if (!status) status = receive(connection, fd, 0);
    if (!status) status = kemtls_socket_close(connection, fd);
    if (!status) fwrite(line, 1, line_len, stdout);
    finish(status, connection, fd);
    kemtls_config_free(config);
}

static void server(const char *const *options) {
    kemtls_config *config;
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t len = sizeof address;
    int fd, listener = socket(AF_INET, SOCK_STREAM, 0);
    if (kemtls_server_config(options, &config) || bind(listener, (struct sockaddr *)&address, len) ||
        listen(listener, 8) || getsockname(listener, (struct sockaddr *)&address, &len)) {
        fprintf(stderr, "cannot serve: %s\n", kemtls_error_message());
        exit(1);
    }
    printf("%d\n", ntohs(address.sin_port));
    fflush(stdout);
    while ((fd = accept(listener, NULL, NULL)) >= 0) {
        kemtls_connection *connection;
        size_t taken;
        int status = kemtls_server_new(config, &connection);
        line_len = 0;
        if (!status) status = receive(connection, fd, 1);
        if (!status) status = kemtls_socket_write(connection, fd, line, line_len, &taken);
        if (!status) status = kemtls_socket_close(connection, fd);
        if (!status) status = receive(connection, fd, 0);
        finish(status, connection, fd);
    }
}

int main(int argc, char **argv) {
    const char *options[64] = {NULL};
    int is_client = argc >= 4 && strcmp(argv[1], "client") == 0, count = 0;
    for (int i = is_client ? 4 : 2; i < argc && count < 62; i++) {
        options[count++] = strtok(argv[i], "=");
        options[count++] = strtok(NULL, "");
    }
    if (is_client) client(argv[2], argv[3], options);
    else server(options);
    return 0;
}
