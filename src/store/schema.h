/* Inside src/store: the tables of a database, and bringing those of format 1 up to date. */
#ifndef ALDER_STORE_SCHEMA_H
#define ALDER_STORE_SCHEMA_H

#include "store/connection.h"

enum { APPLICATION_ID = 0x616c6472 /* "aldr" */, FORMAT_VERSION = 2 };

/* Each within a transaction that writes. */

/* It also chooses the store id. */
enum alder_status schema_create(struct database *database, struct alder_error *err);
/* From format 1. It rewrites no row. */
enum alder_status schema_migrate(struct database *database, struct alder_error *err);
enum alder_status schema_save_residue(struct database *database, enum residue residue, struct alder_error *err);

#endif
