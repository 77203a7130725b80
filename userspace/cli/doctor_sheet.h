/* What cprof doctor prints. A zeroed sheet is empty. Foreign text may be passed as it is. */
#pragma once

#include "base/buffer.h"
#include "kernel/preflight.h"

struct doctor_sheet {
	struct buffer text;
	unsigned int verdicts[VERDICT_FAILURE + 1]; /* how many of each */
};

void doctor_sheet_line(struct doctor_sheet *sheet, const char *format, ...) PRINTF_LIKE(2);

/* `cure` may be NULL or "". */
void doctor_sheet_finding(struct doctor_sheet *sheet, enum verdict verdict, const char *subject,
			  const char *cure, const char *format, ...) PRINTF_LIKE(5);

/* Writes the text so far to standard output, and frees it. Errors but -EPIPE are logged. */
int doctor_sheet_flush(struct doctor_sheet *sheet);
