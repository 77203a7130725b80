/* Options of cprof, spelled so that a shell takes them as they stand. Each starts with a space. */
#pragma once

#include "base/buffer.h"
#include "profile/filter.h"

void command_append_option(struct buffer *out, const char *name, const char *value);

/* All of the filter but --stalls and the label `except`, which may be LABEL_COUNT. */
void command_append_filters(struct buffer *out, const struct filter *filter, enum label except);
