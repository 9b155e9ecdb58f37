/* Which operation answers each type of frame. */
#ifndef ALDER_NODE_HOST_OPERATIONS_H
#define ALDER_NODE_HOST_OPERATIONS_H

#include "node/host/connection.h"

operation operation_run;

#endif
