/* port.h - a free TCP port that no other slot on the node is given, whichever run it is of. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* All zero is no port. */
typedef struct {
    uint16_t number;
    int claim;
} Port;

/* Keeps the port if it is still free, and otherwise takes another. False if none can be had. */
bool port_renew(Port *port);
void port_release(Port *port);
