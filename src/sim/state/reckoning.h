/* The promises about state, as they must hold once the story is over. */
#ifndef ALDER_SIM_STATE_RECKONING_H
#define ALDER_SIM_STATE_RECKONING_H

#include "sim/state/register.h"

void reckoning_check(const struct value_register *book);

#endif
