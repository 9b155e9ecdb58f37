#include "node/read/state/listing.h"

#include "topic/select/pattern.h"

enum { STEP_ROWS = 256 };

/* What every match starts with. "a/#" matches "a" too. */
static struct slice literal_prefix(const char *pattern)
{
    size_t len = strcspn(pattern, "*#");
    return (struct slice){(const uint8_t *)pattern, len - (len > 0 && pattern[len] == '#')};
}

void listing_start(struct subject_listing *listing, const char *pattern, const char *after)
{
    *listing = (struct subject_listing){.pattern = pattern, .after = after};
    struct slice prefix = literal_prefix(pattern);
    values_list_start(&listing->rows, prefix);
    if (slice_compare(slice_from_text(after), prefix) > 0)
        value_slots_public_label(slice_from_text(after), &listing->rows.place.label);
}

void listing_free(struct subject_listing *listing)
{
    buffer_wipe_and_free(&listing->texts);
    free(listing->sorted);
    listing->sorted = NULL;
    listing->count = listing->given = 0;
}

static enum alder_status add_row(struct subject_listing *listing, struct value_reading *reading,
                                 const struct slot_row *row, struct alder_error *err)
{
    struct buffer *texts = &listing->texts;
    size_t start = texts->len;
    TRY(reading_subject(reading, row, texts, err));
    struct slice subject = {texts->data + start, texts->len - start};
    if (slice_compare(subject, slice_from_text(listing->after)) <= 0 ||
        !pattern_matches(slice_from_text(listing->pattern), PATTERN_SUBJECTS, subject)) {
        texts->len = start;
        return ALDER_OK;
    }
    buffer_append_byte(texts, 0);
    listing->count++;
    return buffer_status(texts, err);
}

/* Gathers a step's rows. *is_cut says whether the run can end there: no later row has a lesser subject. */
static enum alder_status gather(struct subject_listing *listing, struct value_reading *reading, bool *is_cut,
                                struct alder_error *err)
{
    struct slot_row row;
    for (size_t i = 0; i < STEP_ROWS; i++) {
        TRY(values_list_next(&reading->view, &listing->rows, &row, err));
        TRY(end_is_ok(add_row(listing, reading, &row, err)));
    }
    *is_cut = row.label.len < LABEL_SIZE_MAX && row.label.bytes[0] < LABEL_PRIVATE;
    return ALDER_OK;
}

static int compare_texts(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static enum alder_status sort_run(struct subject_listing *listing, struct alder_error *err)
{
    if (!(listing->sorted = calloc(listing->count + 1, sizeof *listing->sorted)))
        return error_no_memory(err);
    for (size_t i = 0, at = 0; i < listing->count; at += strlen(listing->sorted[i++]) + 1)
        listing->sorted[i] = (const char *)listing->texts.data + at;
    qsort(listing->sorted, listing->count, sizeof *listing->sorted, compare_texts);
    return ALDER_OK;
}

enum alder_status listing_next(struct subject_listing *listing, struct value_reading *reading, const char **out,
                               struct alder_error *err)
{
    *out = NULL;
    if (listing->given < listing->count && listing->sorted) {
        *out = listing->sorted[listing->given++];
        return ALDER_OK;
    }
    if (listing->sorted)
        listing_free(listing);
    if (listing->has_all && listing->count == 0)
        return ALDER_END;
    bool is_cut = false;
    enum alder_status status = gather(listing, reading, &is_cut, err);
    TRY(end_is_ok(status));
    listing->has_all = status == ALDER_END;
    return is_cut || listing->has_all ? sort_run(listing, err) : ALDER_OK;
}
