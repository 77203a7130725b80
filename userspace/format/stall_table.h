/* The table of --stalls: a row for each call of the program and kind of wait. */
#pragma once

#include "format/listing.h"
#include "profile/wait_kind.h"

int stall_table_list(const struct listing *listing);

/* A reader with nothing to read looks just like a stall that does not end. In microseconds. */
bool stall_table_may_be_idle(enum wait_kind kind, uint64_t time, uint64_t waits, uint64_t duration);
