/* Saves what a target has allocated, and puts it back at the same addresses, so that many inputs can start from a state
 * that took long to reach. Blocks stay the allocator's own, so a sanitizer sees overruns and use after free as ever.
 *
 * The linker puts this in the place of the allocator's calls; see CMakeLists.txt. The state must have no other memory.
 */
#ifndef ALDER_TESTS_FUZZ_SNAPSHOT_H
#define ALDER_TESTS_FUZZ_SNAPSHOT_H

#include <stdbool.h>

struct snapshot;

/* What is allocated while this is on belongs to the state. */
void snapshot_track(bool on);
/* It lasts as long as the process. Take them all before the first is restored. */
const struct snapshot *snapshot_take(void);
/* Frees all of the state that is not in the snapshot. */
void snapshot_restore(const struct snapshot *snapshot);

#endif
