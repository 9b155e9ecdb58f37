#include "topic/history/graph/soundness.h"

enum alder_status soundness_judge(struct history *h, const struct descriptor *version, enum version_verdict *out,
                                  struct alder_error *err)
{
    (void)h, (void)version, (void)err;
    *out = VERSION_GOOD;
    return ALDER_OK;
}

enum alder_status soundness_find_sound(struct history *h, struct descriptor **out, struct alder_error *err)
{
    (void)h, (void)err;
    *out = NULL;
    return ALDER_OK;
}
