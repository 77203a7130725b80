/* The text that cprof-push parses: its state file, with segments' names, labels and answers. */
#include <string.h>

#include "push/answer.h"
#include "push/request.h"

#define SECRET "s3cret"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* A handle that has made no request gives no status, so this words the body as a failure's. */
static void word_answer(const struct protocol *protocol, const uint8_t *data, size_t size)
{
	static CURL *curl;
	struct buffer reply = {};
	struct answer answer;

	curl = curl ?: curl_easy_init();
	buffer_append(&reply, data, size);
	answer_from_reply(&answer, curl, &reply, protocol,
			  &(struct credentials){ .secret = SECRET });
	if (!curl || strstr(answer.reason, SECRET))
		abort();
	buffer_free(&reply);
}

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
	word_answer(&otlp_protocol, data, size);
	word_answer(&pyroscope_protocol, data, size);
	buffer_free(&file);
	free(text);
	return 0;
}
