/* Pyroscope's push protocol: a pprof file with labels, in a call of Connect. */
#include "format/pprof/pprof_encoder.h"
#include "format/pprof/protobuf.h"
#include "push/protocol.h"

/* push.proto */
enum {
	REQUEST_SERIES = 1,
	SERIES_PAIR = 1,
	SERIES_SAMPLE,
	PAIR_NAME = 1,
	PAIR_VALUE,
	RAW_PROFILE = 1,
	RAW_ID,
};

static void put_label(struct buffer *series, struct label_pair label)
{
	struct buffer pair = { 0 };

	protobuf_put_bytes(&pair, PAIR_NAME, label.name, label.name_size);
	protobuf_put_text(&pair, PAIR_VALUE, label.value);
	protobuf_put_message(series, SERIES_PAIR, &pair);
	buffer_free(&pair);
}

static int encode(const struct payload *payload, struct buffer *body, uint64_t *unpacked)
{
	const struct mode_spec *mode = &mode_specs[profile_info(payload->interval)->mode];
	/* Grafana shows nanoseconds as a time, and microseconds as a number. */
	struct pprof_encoder encoder = { .adds_nanoseconds = mode->is_time,
					 .time_shift = payload->time_shift };
	struct buffer series = { 0 }, raw = { 0 }, part = { 0 };
	int err = pprof_encoder_pack(&encoder, &part, payload->interval, payload->samples,
				     payload->sample_count);

	protobuf_put_message(&raw, RAW_PROFILE, &part);
	for (size_t i = 0; i < PROFILE_ID_SIZE; i++)
		buffer_printf(&part, "%s%02x", i >= 4 && i <= 10 && i % 2 == 0 ? "-" : "",
			      payload->id[i]);
	protobuf_put_message(&raw, RAW_ID, &part);
	put_label(&series,
		  (struct label_pair){ "__name__", mode->pyroscope_name, strlen("__name__") });
	for (size_t i = 0; i < payload->label_count; i++)
		put_label(&series, payload->labels[i]);
	*unpacked = encoder.unpacked + series.size;
	protobuf_put_message(&series, SERIES_SAMPLE, &raw);
	protobuf_put_message(body, REQUEST_SERIES, &series);
	pprof_encoder_free(&encoder);
	buffer_free(&series);
	buffer_free(&raw);
	buffer_free(&part);
	return err ?: body->error;
}

static struct remark read_reply(struct reader reply, bool is_success)
{
	return is_success ? (struct remark){ 0 } : (struct remark){ .message = reply };
}

const struct protocol pyroscope_protocol = {
	.name = "pyroscope",
	.path = "/push.v1.PusherService/Push",
	.headers = { "Content-Type: application/proto", "Connect-Protocol-Version: 1" },
	.wrong_url =
		"check that --url is the base of a Pyroscope server; a Collector needs --protocol otlp",
	.label_names = { [SERIES_SERVICE] = "service_name",
			 [SERIES_HOST] = "host",
			 [SERIES_NAMESPACE] = "namespace",
			 [SERIES_CONTAINER] = "container",
			 [SERIES_POD] = "pod" },
	.max_labels = 24, /* with __name__ and those above, the 30 that the server allows */
	.encode = encode,
	.read_reply = read_reply,
};
