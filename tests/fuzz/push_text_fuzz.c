/* The text that cprof-push parses: its state file, with segments' names, labels and answers. */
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
		(void)labelling_check(text);
		(void)request_window_start(text);
	}
	for (int is_success = 0; is_success < 2; is_success++) {
		struct remark remark = otlp_protocol.read_reply(reader_of(data, size), is_success);

		buffer_append(&file, remark.message.data, remark.message.size);
	}
	buffer_free(&file);
	free(text);
	return 0;
}
