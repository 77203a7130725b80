/* The input is an index, as a cache file or a subverted sandbox might give it. */
#include <unistd.h>

#include "binary/index/index_layout.h"
#include "index_probe.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const uint32_t version = INDEX_VERSION;
	int fd = probe_file_of(data, size);

	/* The seeds stay of use when the version is raised. */
	if (pwrite(fd, &version, sizeof(version), offsetof(struct index_header, version)) < 0)
		abort();
	(void)probe_index(fd);
	return close(fd);
}
