/* The promises about how a story ends for the honest members: `complete`, `same_replay`, `readable`, `cut` and
 * `overruled`. */
#ifndef ALDER_SIM_STORY_ENDING_H
#define ALDER_SIM_STORY_ENDING_H

#include "sim/story/diary.h"

void ending_check(struct diary *diary);
/* Whether that would find no breach. It counts nothing. */
bool ending_is_reached(struct diary *diary);

#endif
