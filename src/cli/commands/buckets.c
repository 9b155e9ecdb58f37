#include "cli/io/output.h"
#include "cli/io/stop.h"
#include "cli/options/command.h"
#include "cli/text/values.h"

static enum alder_status run(struct cli *cli, struct alder_error *err)
{
    uint64_t count;
    TRY(value_number(&count, cli_argument(cli, 0), err));
    if (count == 0 || count > UINT32_MAX)
        return error_set(err, ALDER_INVALID, "the number of buckets must be from 1 to %u", UINT32_MAX);
    for (uint32_t key = 0; key < count && !output_failed(); key++) {
        TRY(stop_check(err));
        char bucket[ALDER_BUCKET_TEXT_SIZE];
        alder_bucket_of_integer(bucket, key, (uint32_t)count);
        output_result(cli->json, "bucket", bucket);
    }
    return ALDER_OK;
}

const struct command command_buckets = {
    .name = "buckets",
    .arguments = "N",
    .summary = "list the values that {hash} takes with --hash FIELD:N",
    .example = "alder buckets 16",
    .run = run,
    .no_folder = true,
};
