#include "output/formats.h"

#include <string.h>

#include "base/macros.h"
#include "base/text.h"
#include "format/bpftrace.h"
#include "format/folded.h"
#include "format/page/html.h"
#include "format/pprof/pprof.h"
#include "format/top.h"

static const struct format formats[] = {
	{ .name = "bpftrace", .streams = true, .write = bpftrace_write },
	{ .name = "folded",
	  .endings = { ".folded" },
	  .streams = true,
	  .write = folded_write,
	  .write_diff = folded_write_diff },
	{ .name = "pprof",
	  .endings = { ".pb.gz", ".pprof", ".pgo" },
	  .binary = true,
	  .write = pprof_write },
	{ .name = "html",
	  .endings = { ".html" },
	  .switches_frames = true,
	  .write = html_write,
	  .write_diff = html_write_diff },
	{ .name = "top",
	  .streams = true,
	  .is_table = true,
	  .write = top_write,
	  .write_diff = top_write_diff },
	{ .name = "json",
	  .streams = true,
	  .is_table = true,
	  .write = top_write,
	  .write_diff = top_write_diff },
};

const struct format *format_at(size_t index)
{
	return index < ARRAY_SIZE(formats) ? &formats[index] : NULL;
}

const struct format *format_by_name(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++)
		if (strcmp(formats[i].name, name) == 0)
			return &formats[i];
	return NULL;
}

const struct format *format_by_ending(const char *path)
{
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++)
		for (size_t j = 0; j < ARRAY_SIZE(formats[i].endings); j++)
			if (formats[i].endings[j] && text_ends_with(path, formats[i].endings[j]))
				return &formats[i];
	return NULL;
}
