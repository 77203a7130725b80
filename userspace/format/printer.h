/* Buffered text on its way to a stream. The first failure is kept, and told at the end. */
#pragma once

#include <stdio.h>

#include "base/buffer.h"

/* Set `file` in a zeroed one, and append to `text`. */
struct printer {
	FILE *file;
	struct buffer text;
	int error;
};

/* Writes the text out if much has gathered. Call it after each record. */
void printer_drain(struct printer *printer);

/* Writes the rest and frees it. Returns `err` if that is not 0, else 0 or a negative errno. */
int printer_finish(struct printer *printer, int err);
