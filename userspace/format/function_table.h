/* The table of functions, by their share or by its change. */
#pragma once

#include "format/listing.h"

int function_table_list(const struct listing *listing);
