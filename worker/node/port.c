#include "worker/node/port.h"

#include <glib.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

/* Below 29500, which PyTorch's tests take without asking, and so below the ports that the kernel
 * hands out by itself. */
enum { FIRST_PORT = 13000, END_PORT = 29500, TRIES = 200 };

/* Returns the socket, or -1. */
static int bind_socket(int family, const void *address, socklen_t bytes)
{
    int fd = socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || bind(fd, (const struct sockaddr *)address, bytes) == 0)
        return fd;
    close(fd);
    return -1;
}

static bool is_free(uint16_t number)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons(number)};
    int fd = bind_socket(AF_INET, &address, sizeof address);
    return fd >= 0 && close(fd) == 0;
}

/* The port itself must stay unbound, so a name in the abstract namespace stands for it. That has
 * the same scope as ports, and is released by death. */
static int claim(uint16_t number)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    g_snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "testfan-port-%u", number);
    return bind_socket(AF_UNIX, &address, sizeof address);
}

bool port_renew(Port *port)
{
    for (int i = 0; i < TRIES; i++) {
        if (port->number && is_free(port->number))
            return true;
        port_release(port);
        uint16_t number = (uint16_t)g_random_int_range(FIRST_PORT, END_PORT);
        int fd = claim(number);
        if (fd >= 0)
            *port = (Port){number, fd};
    }
    port_release(port);
    return false;
}

void port_release(Port *port)
{
    if (port->number)
        close(port->claim);
    *port = (Port){0};
}
