/* Lets this node's circuits use the links to their relays. */
#ifndef ALDER_CORE_LINKS_CIRCUIT_PORT_H
#define ALDER_CORE_LINKS_CIRCUIT_PORT_H

#include "core/circuits/circuits.h"

/* Its context is the struct links. */
extern const struct circuits_port circuit_port_calls;

#endif
