/* Handing alder.ini to a program. */
#include "node/folder/settings.h"

#include "node/client/result.h"

static struct alder_settings *describe(struct result *result, const struct settings *settings)
{
    struct alder_settings *out = result_place(result, sizeof *out);
    const struct alder_setting **items = result_place(result, settings->all.count * sizeof(struct alder_setting *));
    for (size_t i = 0; i < settings->all.count; i++) {
        const struct folder_setting *setting = &settings->all.items[i];
        struct alder_setting item = {.section = setting->section, .line = setting->line_number};
        item.key = result_text(result, slice_from_text(setting->key));
        item.value = result_text(result, slice_from_text(setting->value));
        const struct alder_setting *placed = result_copy(result, &item, sizeof item);
        if (items)
            items[i] = placed;
    }
    if (out)
        *out = (struct alder_settings){items, settings->all.count};
    return out;
}

enum alder_status alder_settings(const char *folder, struct alder_settings **out, struct alder_error *err)
{
    struct folder opened;
    TRY(folder_open(&opened, folder, err));
    struct settings settings = {0};
    struct result result = {0};
    enum alder_status status = settings_read(&settings, &opened, err);
    if (status == ALDER_OK) {
        describe(&result, &settings);
        status = result_allocate(&result, err);
    }
    if (status == ALDER_OK)
        *out = describe(&result, &settings);
    settings_free(&settings);
    folder_close(&opened);
    return status;
}
