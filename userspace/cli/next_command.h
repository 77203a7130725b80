/* The command that shows more of a finding, spelled so that a shell runs it as it stands. */
#pragma once

#include "cli/question.h"
#include "query/finding.h"

void next_command_append(struct buffer *out, const struct question *question,
			 const struct finding *finding);

/* A time as a finding shows it: to the second, with the day unless that is the day of `other`. */
struct time_text next_command_spell(uint64_t time, uint64_t other);
