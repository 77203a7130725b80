/* What the targets of both text readers check. */
#pragma once

#include <stdlib.h>

#include "format/input/input.h"
#include "format/input/text_reader.h"
#include "output/formats.h"

/* Every format must take the profile, and its text must read back with the same total. */
static void write_and_read_back(const struct format *format, const struct profile *profile)
{
	struct profile *again;
	char *text;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	if (!out ||
	    format->write(out, profile,
			  &(struct format_options){ .stalls = profile_total(profile) % 2 }) ||
	    fclose(out))
		abort();
	if (format == format_by_name("bpftrace") || format == format_by_name("folded")) {
		if (input_parse(text, size, "again", &(struct input_options){ 0 }, &again) ||
		    (profile_total(again) != profile_total(profile) &&
		     !profile_info(profile)->unit.decimals))
			abort();
		profile_free(again);
	}
	free(text);
}

static void fuzz_text(int (*read)(struct text_reader *reader), const uint8_t *data, size_t size)
{
	struct text_reader reader = {
		.name = "fuzz",
		.rest = { (const char *)data, size },
		.line_end = '\n',
		.no_offsets = size % 2,
		.profile = profile_new(size % 3),
	};

	if (reader.profile && read(&reader) == 0)
		for (size_t i = 0; format_at(i); i++)
			if (!format_at(i)->binary)
				write_and_read_back(format_at(i), reader.profile);
	text_reader_free(&reader);
	profile_free(reader.profile);
}
