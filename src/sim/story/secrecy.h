/* The promises about who gets nothing: `secret` and `strangers`. */
#ifndef ALDER_SIM_STORY_SECRECY_H
#define ALDER_SIM_STORY_SECRECY_H

#include "sim/story/diary.h"

/* For each message that is sent to the stranger. */
void secrecy_check_message(const struct diary *diary, const struct player *from, struct slice message);
/* Gives each node that is barred from some event every grant on every disk, and sees which keys it can work out. */
void secrecy_check_keys(const struct diary *diary);

#endif
