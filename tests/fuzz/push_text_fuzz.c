/* The text that cprof-push parses: its state file, with segments' names, labels and refusals. */
#include <string.h>

#include "push/request.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *text = strndup((const char *)data, size);
	struct positions positions, again;
	struct buffer file = {};

	if (!positions_parse(&positions, (const char *)data, size)) {
		positions_format(&positions, &file);
		if (positions_parse(&again, file.data, file.size) ||
		    !positions_equal(&positions, &again))
			abort();
	}
	if (text) {
		(void)request_check_label(text);
		(void)request_window_start(text);
	}
	buffer_free(&file);
	free(text);
	return 0;
}
