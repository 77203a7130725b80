/* Any pprof file. What is read must come through the writer with the same total. */
#include <stdlib.h>

#include "format/pprof/pprof.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct profile *profile, *again = NULL;
	char *written = NULL;
	size_t written_size;
	FILE *out;
	int err;

	(void)pprof_recognize(data, size);
	if (pprof_read(data, size, "input", &profile))
		return 0;
	out = open_memstream(&written, &written_size);
	if (!out)
		abort();
	err = pprof_write(out, profile, NULL);
	if (fclose(out) || (!err && (pprof_read(written, written_size, "output", &again) ||
				     profile_total(again) != profile_total(profile))))
		abort();
	profile_free(again);
	profile_free(profile);
	free(written);
	return 0;
}
