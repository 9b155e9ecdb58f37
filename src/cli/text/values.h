/* Numbers, sizes, durations and times, as people type and read them. Each parser gives ALDER_INVALID with the cause. */
#ifndef ALDER_CLI_TEXT_VALUES_H
#define ALDER_CLI_TEXT_VALUES_H

#include "alder.h"

/* "12", "10_000", "10,000". */
enum alder_status value_number(uint64_t *out, const char *text, struct alder_error *err);
/* A whole number, with or without "%". */
enum alder_status value_percent(uint64_t *out, const char *text, struct alder_error *err);
/* "4096", "20M", "1.5 GiB" (powers of 1024), "20MB" (powers of 1000). */
enum alder_status value_size(uint64_t *bytes, const char *text, struct alder_error *err);
/* A size, which may end in "/s"; "off", as is a size of 0; or "unlimited". */
enum alder_status value_relay_rate(uint64_t *out, const char *text, struct alder_error *err);
/* "2.5" (times bare_unit_ms; with 0 a unit is required), "500ms", "1h30m", "2 days". */
enum alder_status value_duration(uint64_t *ms, const char *text, uint64_t bare_unit_ms, struct alder_error *err);
/* A size, an age, or "all". */
enum alder_status value_retention(struct alder_retention *out, const char *text, struct alder_error *err);
/* "all", "none" or a size, as alder_join_options.files takes it. */
enum alder_status value_file_policy(uint64_t *out, const char *text, struct alder_error *err);
/* "0-1023" with both ends included, or "1M-", whose length is 0. */
enum alder_status value_range(uint64_t *offset, uint64_t *length, const char *text, struct alder_error *err);
/* A date with an optional time and zone (local if none), Unix time, "today", "yesterday", "now", or "2h [ago]". */
enum alder_status value_time(uint64_t *time_us, const char *text, uint64_t now_us, struct alder_error *err);

/* Returned by value, so that a call can stand among printf's arguments. */
struct value_text {
    char text[ALDER_CID_TEXT_SIZE];
};

struct value_text value_size_text(uint64_t bytes);
struct value_text value_duration_text(uint64_t ms);
/* In whole units, rounded up, and the largest of which there are two: "90s", "5min", "36h". */
struct value_text value_time_left_text(uint64_t ms);
struct value_text value_cid_text(const struct alder_cid *cid);
struct value_text value_peer_text(const struct alder_peer *peer);
/* "1 event", "2 events". */
struct value_text value_count_text(uint64_t count, const char *noun);

#endif
