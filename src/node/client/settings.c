/* Handing alder.ini to a program. */
#include "node/folder/settings.h"

#include "base/scope.h"
#include "node/client/result.h"

enum alder_status alder_settings(const char *folder, struct alder_settings **out, struct alder_error *err)
{
    SCOPED(folder_close) struct folder opened = {.fd = -1};
    SCOPED(settings_free) struct settings settings = {0};
    TRY(folder_open(&opened, folder, err));
    TRY(settings_read(&settings, &opened, err));
    void *items = NULL;
    struct result result = RESULT_FOR(out);
    while (result_next_pass(&result)) {
        items = result_list(&result, settings.all.count);
        for (size_t i = 0; i < settings.all.count; i++) {
            const struct folder_setting *setting = &settings.all.items[i];
            struct alder_setting item = {.section = setting->section, .line = setting->line_number};
            item.key = result_string(&result, setting->key);
            item.value = result_string(&result, setting->value);
            result_set(items, i, result_copy(&result, &item, sizeof item));
        }
    }
    struct alder_settings all = {items, settings.all.count};
    return RESULT_GIVE(out, &result, all, err);
}
