/* The table of a lock-mode profile: waits by object and call site, contended locks first. */
#pragma once

#include "format/listing.h"

int lock_table_list(const struct listing *listing);
