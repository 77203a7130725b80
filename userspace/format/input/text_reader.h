/* The readers of folded, bpftrace and perf text, and what they share: lines, frames, samples,
 * errors. */
#pragma once

#include "base/intern.h"
#include "format/span.h"
#include "profile/profile.h"

#define TEXT_MAX_DEPTH 65536
#define TEXT_MAX_DISTINCT (1U << 23) /* frames and samples together */
#define TEXT_KINDS_READ "cprof reads pprof, folded stacks, and the text of bpftrace and perf script"

struct text_reader {
	const char *name; /* of the file */
	struct span rest;
	char line_end;
	size_t line; /* the number of the last one that was taken */
	size_t skipped, first_skipped; /* how many lines, and the number of the first */
	bool no_offsets;
	const char *sample_type;
	struct profile *profile;
	struct intern texts; /* of frames, so that each is parsed once */
	ARRAY(uint32_t) frames; /* by text */
	ARRAY(uint32_t) stack; /* the frames of the next sample */
};

/* Frees all but the profile. */
void text_reader_free(struct text_reader *reader);

/* The next line that is not blank, without its ending and trailing blanks. False at the end. */
bool text_reader_next(struct text_reader *reader, struct span *line);

/* Logs "FILE:LINE: message" and returns -EINVAL. */
int text_reader_fail(const struct text_reader *reader, const char *message);

/* Notes that the last line is left out. One warning tells of all, with what is wrong with them. */
void text_reader_skip(struct text_reader *reader);
void text_reader_warn_of_skipped(const struct text_reader *reader, const char *fault);

/* Whether a line ends as a folded one does. */
bool text_reader_ends_in_count(struct span line);

/* Removes "+N" from the end of a name, if it is there, and tells N. */
bool text_reader_take_offset(struct span *name, uint32_t *offset);

/*
 * These return 0, or log an error and return a negative errno. A frame is read as cprof spells it;
 * without `offsets`, "+N" is part of its name.
 */
int text_reader_push_frame(struct text_reader *reader, struct span text, bool offsets);
int text_reader_push_id(struct text_reader *reader, uint32_t frame);

/* Takes the frames that were pushed, as leaf first. `root` may be empty. */
int text_reader_add_sample(struct text_reader *reader, struct span root, uint64_t value);

/* The same for frames whose kinds are known. */
int text_reader_add_labelled(struct text_reader *reader, const struct labels *labels,
			     uint64_t value);

/* Reverses the frames that were pushed from place `start` up to `end`. */
void text_reader_reverse(struct text_reader *reader, size_t start, size_t end);

/* Whether the lines ahead, which it leaves in place, are bpftrace's rather than folded stacks. */
bool bpftrace_recognize(const struct text_reader *reader);

/* Reads all entries of all maps. The keys that are no stacks become the comm. Logs an error. */
int bpftrace_read(struct text_reader *reader);

/* Whether the lines ahead are those of `perf script`. */
bool perf_recognize(const struct text_reader *reader);

/* Reads the samples of one event, and sets the mode and the unit. Logs an error. */
int perf_read(struct text_reader *reader);

/* Reads all lines. The first frame of each becomes its comm. Logs an error. */
int folded_read(struct text_reader *reader);
