/*
 * The fields of pprof's profile.proto, and what cprof adds to them (marked *), which other readers
 * skip. docs/history-format.md describes format 1. Nothing here may ever change its meaning.
 */
#pragma once

#include "profile/profile.h"

#define PPROF_FORMAT 1

/* Limits on what is read. */
#define PPROF_MAX_LINES 256 /* in one location */
#define PPROF_MAX_DEPTH 65536 /* frames in one stack */
#define PPROF_MAX_ENTRIES (1 << 24) /* in each table */
#define PPROF_MAX_VALUES 64 /* in one sample */

/* Comments, each followed by its value. */
#define PPROF_FORMAT_COMMENT "cprof format "
#define PPROF_GAPS_COMMENT "not recorded " /* then nanoseconds */
#define PPROF_HOST_COMMENT "host "

enum {
	PPROF_SAMPLE_TYPE = 1,
	PPROF_SAMPLE = 2,
	PPROF_MAPPING = 3,
	PPROF_LOCATION = 4,
	PPROF_FUNCTION = 5,
	PPROF_STRING = 6,
	PPROF_TIME = 9,
	PPROF_DURATION = 10,
	PPROF_PERIOD_TYPE = 11,
	PPROF_PERIOD = 12,
	PPROF_COMMENT = 13,
	PPROF_DEFAULT_SAMPLE_TYPE = 14,
	PPROF_INTERVAL = 100, /* * the first field of each member of a segment */
	PPROF_OFFSETS, /* * by location: the LINE_OFFSET of its last line */
	PPROF_ADDRESSES, /* * by function: the step from the address before, as a sint64 */
};

enum {
	INTERVAL_START = 1,
	INTERVAL_DURATION,
	INTERVAL_FIELDS
};
enum {
	VALUE_TYPE_NAME = 1,
	VALUE_TYPE_UNIT,
	VALUE_TYPE_FIELDS
};
enum {
	SAMPLE_LOCATION = 1,
	SAMPLE_VALUE,
	SAMPLE_LABEL
};
enum {
	PPROF_LABEL_KEY = 1,
	PPROF_LABEL_STRING,
	PPROF_LABEL_NUMBER,
	PPROF_LABEL_FIELDS
};

/* Of mappings, locations and functions alike. */
#define PPROF_ID 1

enum {
	MAPPING_START = 2,
	MAPPING_FILE_OFFSET = 4,
	MAPPING_FILE = 5,
	MAPPING_BUILD_ID = 6,
	MAPPING_HAS_FUNCTIONS = 7,
	MAPPING_KIND = 30, /* * an index of pprof_kinds */
	MAPPING_FIELDS,
};

enum {
	LOCATION_MAPPING = 2,
	LOCATION_ADDRESS,
	LOCATION_LINE,
	LOCATION_FIELDS
};

enum {
	LINE_FUNCTION = 1,
	LINE_NUMBER = 2,
	LINE_OFFSET = 30, /* * in the function, plus one */
	LINE_INLINED = 31, /* * on a location's last line; the others always are */
	LINE_FIELDS,
};

enum {
	FUNCTION_NAME = 2,
	FUNCTION_SYSTEM_NAME = 3,
	FUNCTION_SOURCE = 4,
	FUNCTION_START_LINE = 5,
	FUNCTION_NOTE = 30, /* * a string */
	FUNCTION_FIELDS,
};

/* In a segment, beside those of label_specs. */
#define PPROF_TIME_LABEL "time"

/* Each kind of frame, and the file of its mapping when the frame is in none. */
static const struct pprof_kind {
	enum frame_kind kind;
	const char *file;
} pprof_kinds[] = {
	{ FRAME_NATIVE, "" },	     { FRAME_KERNEL, "[kernel]" }, { FRAME_JIT, "[jit]" },
	{ FRAME_MARKER, "[cprof]" }, { FRAME_PYTHON, "[python]" }, { FRAME_JAVA, "[java]" },
	{ FRAME_JS, "[js]" },
};
