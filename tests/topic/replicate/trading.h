/* What the tests of files ask of a club's guests. */
#ifndef ALDER_TESTS_TOPIC_REPLICATE_TRADING_H
#define ALDER_TESTS_TOPIC_REPLICATE_TRADING_H

#include "tests/topic/replicate/club.h"
#include "topic/history/tables/files.h"

#define LEAVES(count) ((uint64_t)(count)*FILE_LEAF_SIZE)
#define MUTE(type) (UINT64_C(1) << (type))

enum { TICKET = 1, TEN_MBIT = 1250000 };

void guest_set_policy(struct guest *guest, uint64_t policy);
/* Waits for the file's event first. */
void guest_want_range(struct guest *guest, const struct sample_file *file, uint64_t ticket, uint32_t first,
                      uint32_t end);
/* All of it, under TICKET. */
void guest_want(struct guest *guest, const struct sample_file *file);
/* Of TICKET. */
enum file_stage guest_stage(const struct guest *guest);
/* Whether its committed books have the file, and have it whole. The second also checks its rack. */
bool guest_knows(const struct guest *guest, const struct sample_file *file);
bool guest_holds(const struct guest *guest, const struct sample_file *file);
bool guests_are_neighbours(const struct guest *a, const struct guest *b);
/* Adds members until one is no neighbour of that guest, and gives it. */
struct guest *club_add_distant(struct guest *from, struct guest *owner);

#endif
