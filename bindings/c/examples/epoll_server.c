/* An echo server on 127.0.0.1 that serves all its clients from one thread. It prints its port,
 * which the system chooses if you give 0, and runs until SIGINT or SIGTERM.
 *
 *     epoll_server 4433 cert server.pem key server.key
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <arpa/inet.h>
#include <kemtls.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/queue.h>
#include <sys/signalfd.h>
#include <time.h>
#include <unistd.h>

enum { MAX_EVENTS = 64, READS_IN_A_TURN = 16 };

enum state { HANDSHAKING, READING, WRITING, CLOSING };

struct client {
    LIST_ENTRY(client) link;
    kemtls_connection *connection;
    int fd;
    enum state state;
    /* What was read, of which the part from `start` on is yet to be written. */
    size_t start, end;
    char buffer[16384];
};

static LIST_HEAD(clients, client) clients;
static int poller, listener, signals;

static void check(int result, const char *what) {
    if (result < 0) {
        perror(what);
        exit(1);
    }
}

static int watch(int operation, int fd, uint32_t events, void *owner) {
    struct epoll_event event;
    event.events = events;
    event.data.ptr = owner;
    return epoll_ctl(poller, operation, fd, &event);
}

static void drop(struct client *client) {
    LIST_REMOVE(client, link);
    kemtls_connection_free(client->connection);
    close(client->fd);
    free(client);
}

/* Goes on until the socket must be waited for. KEMTLS_OK means that the client is finished. */
static int echo(struct client *c) {
    int status = KEMTLS_OK, reads = 0;
    size_t taken;
    while (status == KEMTLS_OK) {
        switch (c->state) {
        case HANDSHAKING:
            status = kemtls_socket_handshake(c->connection, c->fd);
            if (status == KEMTLS_OK) c->state = READING;
            break;
        case READING:
            /* A fast client must let others have a turn. Its data may be in the connection, where
             * epoll cannot see it, so it waits to be writable, which it usually is at once. */
            if (++reads > READS_IN_A_TURN) return KEMTLS_WANT_WRITE;
            c->start = 0;
            status = kemtls_socket_read(c->connection, c->fd, c->buffer, sizeof c->buffer, &c->end);
            if (status == KEMTLS_OK) c->state = c->end > 0 ? WRITING : CLOSING;
            break;
        case WRITING:
            status = kemtls_socket_write(c->connection, c->fd, c->buffer + c->start,
                                         c->end - c->start, &taken);
            c->start += taken;
            if (status == KEMTLS_OK) c->state = READING;
            break;
        case CLOSING:
            return kemtls_socket_close(c->connection, c->fd);
        }
    }
    return status;
}

static void serve(struct client *client) {
    int status = echo(client);
    uint32_t wanted = status == KEMTLS_WANT_READ ? EPOLLIN : EPOLLOUT;
    if (status > 0) fprintf(stderr, "%s: %s\n", kemtls_status_name(status), kemtls_error_message());
    if (status >= 0 || watch(EPOLL_CTL_MOD, client->fd, wanted, client) < 0) drop(client);
}

static void admit(const kemtls_config *config) {
    int on = 1, fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    struct client *client;
    if (fd < 0) return;
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    client = (struct client *)calloc(1, sizeof *client);
    if (client == NULL) {
        close(fd);
        return;
    }
    client->fd = fd;
    LIST_INSERT_HEAD(&clients, client, link);
    if (kemtls_server_new(config, &client->connection) == KEMTLS_OK &&
        watch(EPOLL_CTL_ADD, fd, EPOLLIN, client) == 0) {
        serve(client);
    } else {
        drop(client);
    }
}

/* A silent client causes no event, and its handshake times out only when it is called. */
static void visit_handshakes(void) {
    struct client *client, *next;
    for (client = LIST_FIRST(&clients); client != NULL; client = next) {
        next = LIST_NEXT(client, link);
        if (client->state == HANDSHAKING) serve(client);
    }
}

static void listen_on(int port) {
    struct sockaddr_in address;
    socklen_t len = sizeof address;
    int on = 1;
    memset(&address, 0, sizeof address);
    address.sin_family = AF_INET;
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    address.sin_port = htons((uint16_t)port);
    check(listener = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), "socket");
    check(setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on), "setsockopt");
    check(bind(listener, (struct sockaddr *)&address, len), "bind");
    check(listen(listener, SOMAXCONN), "listen");
    check(getsockname(listener, (struct sockaddr *)&address, &len), "getsockname");
    check(watch(EPOLL_CTL_ADD, listener, EPOLLIN, &listener), "epoll_ctl");
    printf("%d\n", ntohs(address.sin_port));
    fflush(stdout);
}

static void watch_signals(void) {
    sigset_t endings;
    sigemptyset(&endings);
    sigaddset(&endings, SIGINT);
    sigaddset(&endings, SIGTERM);
    check(sigprocmask(SIG_BLOCK, &endings, NULL), "sigprocmask");
    check(signals = signalfd(-1, &endings, SFD_CLOEXEC), "signalfd");
    check(watch(EPOLL_CTL_ADD, signals, EPOLLIN, &signals), "epoll_ctl");
}

int main(int argc, char **argv) {
    kemtls_config *config;
    time_t last_visit = 0;
    int is_running = 1;
    if (argc < 2) {
        fprintf(stderr, "usage: %s PORT [OPTION VALUE]...\n", argv[0]);
        return 2;
    }
    if (kemtls_server_config((const char *const *)argv + 2, &config) != KEMTLS_OK) {
        fprintf(stderr, "%s\n", kemtls_error_message());
        return 1;
    }
    check(poller = epoll_create1(EPOLL_CLOEXEC), "epoll_create1");
    watch_signals();
    listen_on(atoi(argv[1]));

    while (is_running) {
        struct epoll_event events[MAX_EVENTS];
        int count = epoll_wait(poller, events, MAX_EVENTS, 1000);
        for (int i = 0; i < count; i++) {
            void *owner = events[i].data.ptr;
            if (owner == &signals) is_running = 0;
            else if (owner == &listener) admit(config);
            else serve((struct client *)owner);
        }
        if (time(NULL) != last_visit) {
            last_visit = time(NULL);
            visit_handshakes();
        }
    }
    while (!LIST_EMPTY(&clients)) drop(LIST_FIRST(&clients));
    kemtls_config_free(config);
    return 0;
}
