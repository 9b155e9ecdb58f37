/* Numbered batches of recognisable rows, for the tests of the SQLite store. */
#ifndef ALDER_TESTS_STORE_ROWS_H
#define ALDER_TESTS_STORE_ROWS_H

#include "store/database.h"

/* Each batch writes one large row, of this size, and one small row in another table. */
enum { ROWS_VALUE_SIZE = 20000 };

/* Also deletes the rows of batch `drop`, unless that is 0. */
enum alder_status rows_commit(struct database *database, uint64_t number, uint64_t drop, struct alder_error *err);
/* Whether both rows of that batch are there, byte for byte. */
bool rows_present(struct database *database, uint64_t number);
/* n, if the database holds batches 1 to n whole and nothing else. Otherwise it fails the test. */
uint64_t rows_count(struct database *database);

#endif
