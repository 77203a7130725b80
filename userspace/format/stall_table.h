/* The table of --stalls: a row for each call of the program and kind of wait. */
#pragma once

#include "format/listing.h"

int stall_table_list(const struct listing *listing);
