/* Writing any item that dag_read gives, also of the types that alder itself never writes. */
#ifndef ALDER_TESTS_SUPPORT_DAG_ITEMS_H
#define ALDER_TESTS_SUPPORT_DAG_ITEMS_H

#include "event/dag.h"

void dag_write(struct buffer *out, const struct dag_item *item);

#endif
