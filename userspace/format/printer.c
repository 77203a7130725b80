#include "format/printer.h"

#include <errno.h>

#define DRAIN_SIZE (64 * KIB)

static void write_out(struct printer *printer)
{
	struct buffer *text = &printer->text;

	if (!printer->error)
		printer->error = text->error;
	if (!text->size)
		return;
	if (!printer->error && fwrite(text->data, 1, text->size, printer->file) != text->size)
		printer->error = errno ? -errno : -EIO;
	buffer_resize(text, 0);
}

void printer_drain(struct printer *printer)
{
	if (printer->text.size >= DRAIN_SIZE)
		write_out(printer);
}

int printer_finish(struct printer *printer, int err)
{
	printer->error = err ? err : printer->error;
	write_out(printer);
	buffer_free(&printer->text);
	return printer->error;
}
