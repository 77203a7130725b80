#include "cli/doctor_sheet.h"

#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"

#define COLUMNS "%-9s%-14s"

static void end_line(struct doctor_sheet *sheet, const char *format, va_list args)
{
	char line[2 * PATH_MAX];

	if (vsnprintf(line, sizeof(line), format, args) > 0)
		buffer_append(&sheet->text, line, text_make_printable(line, strlen(line)));
	buffer_append_byte(&sheet->text, '\n');
}

void doctor_sheet_line(struct doctor_sheet *sheet, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	end_line(sheet, format, args);
	va_end(args);
}

void doctor_sheet_finding(struct doctor_sheet *sheet, enum verdict verdict, const char *subject,
			  const char *cure, const char *format, ...)
{
	static const char *const words[] = {
		[VERDICT_OK] = "ok",
		[VERDICT_UNKNOWN] = "unknown",
		[VERDICT_WARNING] = "warning",
		[VERDICT_FAILURE] = "FAILED",
	};
	va_list args;

	sheet->verdicts[verdict]++;
	buffer_printf(&sheet->text, COLUMNS, words[verdict], subject);
	va_start(args, format);
	end_line(sheet, format, args);
	va_end(args);
	if (cure && *cure)
		doctor_sheet_line(sheet, COLUMNS "cure: %s", "", "", cure);
}

int doctor_sheet_flush(struct doctor_sheet *sheet)
{
	int err = sheet->text.error;

	if (!err)
		err = file_write_all(STDOUT_FILENO, sheet->text.data, sheet->text.size);
	buffer_free(&sheet->text);
	if (err == -ENOMEM)
		return log_out_of_memory();
	if (err && err != -EPIPE)
		return log_error(err, "can't write to standard output: %s", strerror(-err));
	return err;
}
