/* The input is the names of the kubelet's log files, each ending in NUL. */
#include <stdlib.h>
#include <string.h>

#include "proc/pod_names.h"

#define POD "7c1e52d0-3b6a-4f0e-9a57-1d2c8e44b9f3"
#define CONTAINER "5be0c1a97d3f4e28"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	/* Busy, so that it starts no search of its own. */
	struct pod_names names = { .is_busy = true };
	const char *container;

	pod_names_want(&names, POD, CONTAINER);
	pod_names_take(&names, reader_of(data, size));
	container = pod_names_find_container(&names, CONTAINER);
	/* A name comes only from a file that bears the id. */
	if (strcmp(pod_names_find(&names, POD), POD) != 0 && !memmem(data, size, POD, strlen(POD)))
		abort();
	if (*container && (!memmem(data, size, CONTAINER, strlen(CONTAINER)) ||
			   !memmem(data, size, container, strlen(container))))
		abort();
	pod_names_free(&names);
	return 0;
}
