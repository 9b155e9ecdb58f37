/* The media types of common file name extensions. */
#ifndef ALDER_NODE_TRANSFERS_MEDIA_TYPES_H
#define ALDER_NODE_TRANSFERS_MEDIA_TYPES_H

/* NULL for any other name, and for NULL. */
const char *media_type_of_name(const char *name);

#endif
