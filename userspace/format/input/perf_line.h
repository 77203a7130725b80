/* The lines of `perf script`. Its option -F leaves out any of their fields. */
#pragma once

#include "format/span.h"

/* "ADDRESS symbol+0xOFFSET (file)" */
struct perf_frame {
	struct span address, symbol, offset, file; /* the numbers in hex, without "0x" */
};

/* "comm PID/TID [CPU] TIME: PERIOD event: details", and without a call chain a frame. */
struct perf_heading {
	struct span comm, pid, tid, time, period, event; /* a lone id is the tid */
	struct span details, frame;
	bool is_record; /* of something else than a sample, such as PERF_RECORD_MMAP */
};

/* These return false if the line is no such thing. A field that is not there is empty. */
bool perf_line_frame(struct span line, struct perf_frame *frame);
bool perf_line_heading(struct span line, struct perf_heading *heading);
