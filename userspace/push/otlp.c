/* OpenTelemetry's profiles over HTTP: v1development, as of opentelemetry-proto 1.10 and 1.11. */
#include <errno.h>

#include "base/intern.h"
#include "base/text.h"
#include "format/pprof/pprof_dictionary.h"
#include "format/pprof/protobuf.h"
#include "push/protocol.h"

/* The fields of ProfilesDictionary. */
enum table_field {
	MAPPINGS = 1,
	LOCATIONS,
	FUNCTIONS,
	LINKS,
	STRINGS,
	ATTRIBUTES,
	STACKS,
	TABLES_END,
};

enum {
	REQUEST_RESOURCE_PROFILES = 1,
	REQUEST_DICTIONARY,
	RESOURCE_PROFILES_RESOURCE = 1,
	RESOURCE_PROFILES_SCOPE_PROFILES,
	RESOURCE_ATTRIBUTE = 1,
	SCOPE_PROFILES_SCOPE = 1,
	SCOPE_PROFILES_PROFILE,
	SCOPE_NAME = 1,
	SCOPE_VERSION,
	OTLP_SAMPLE_TYPE = 1,
	OTLP_SAMPLE,
	OTLP_TIME,
	OTLP_DURATION,
	OTLP_PERIOD_TYPE,
	OTLP_PERIOD,
	OTLP_ID,
	TYPE_NAME = 1,
	TYPE_UNIT,
	SAMPLE_STACK = 1,
	SAMPLE_VALUES = 4,
	STACK_LOCATIONS = 1,
	LOCATION_MAPPING = 1,
	LOCATION_LINE = 3,
	LOCATION_ATTRIBUTES,
	LINE_FUNCTION = 1,
	LINE_NUMBER,
	FUNCTION_NAME = 1,
	FUNCTION_SOURCE = 3,
	FUNCTION_START_LINE,
	MAPPING_FILE = 4,
	MAPPING_ATTRIBUTES,
	LINK_TRACE = 1,
	LINK_SPAN,
	ATTRIBUTE_KEY = 1,
	ATTRIBUTE_VALUE,
	VALUE_STRING = 1,
	RESPONSE_PARTIAL_SUCCESS = 1,
	PARTIAL_REJECTED = 1,
	REMARK_MESSAGE, /* of a partial success, and of the Status of a failure */
};

/* A marker is no code, and has no type. "jit" is not one of the convention's own. */
static const char *const frame_types[] = {
	[FRAME_NATIVE] = "native", [FRAME_KERNEL] = "kernel",  [FRAME_JIT] = "jit",
	[FRAME_MARKER] = "",	   [FRAME_PYTHON] = "cpython", [FRAME_JAVA] = "jvm",
	[FRAME_JS] = "v8js",
};

struct encoder {
	const struct profile *profile;
	struct intern tables[TABLES_END]; /* of encoded entries */
	uint32_t *locations; /* by frame, for those that are a location by themselves */
	int error;
};

/* Each of these takes a message over, and frees it. */
static void put_part(struct buffer *out, unsigned int field, struct buffer *part)
{
	protobuf_put_message(out, field, part);
	buffer_free(part);
}

static uint32_t add_entry(struct encoder *encoder, enum table_field table, struct buffer *entry)
{
	uint32_t index = 0;

	if (entry->error ||
	    intern_add(&encoder->tables[table], entry->data ?: "", entry->size, &index) < 0)
		encoder->error = -ENOMEM;
	buffer_free(entry);
	return index;
}

static void put_string_index(struct encoder *encoder, struct buffer *out, unsigned int field,
			     const char *text)
{
	struct buffer entry = { 0 };

	buffer_append_string(&entry, text);
	text_mend_utf8(entry.data, entry.size);
	protobuf_put_number(out, field, add_entry(encoder, STRINGS, &entry));
}

static void put_packed_number(struct buffer *out, unsigned int field, uint64_t number)
{
	struct buffer list = { 0 };

	buffer_append_uleb(&list, number);
	put_part(out, field, &list);
}

static void put_value(struct buffer *attribute, const char *text)
{
	struct buffer value = { 0 };

	protobuf_put_text(&value, VALUE_STRING, text);
	put_part(attribute, ATTRIBUTE_VALUE, &value);
}

static void put_attribute_index(struct encoder *encoder, struct buffer *out, unsigned int field,
				const char *key, const char *text)
{
	struct buffer attribute = { 0 };

	if (!*text)
		return;
	put_string_index(encoder, &attribute, ATTRIBUTE_KEY, key);
	put_value(&attribute, text);
	put_packed_number(out, field, add_entry(encoder, ATTRIBUTES, &attribute));
}

static void put_line(struct encoder *encoder, struct buffer *location, const struct frame *frame)
{
	struct buffer function = { 0 }, line = { 0 };

	put_string_index(encoder, &function, FUNCTION_NAME,
			 profile_string(encoder->profile, frame->name));
	put_string_index(encoder, &function, FUNCTION_SOURCE,
			 profile_string(encoder->profile, frame->source));
	protobuf_put_number(&function, FUNCTION_START_LINE, frame->start_line);
	protobuf_put_number(&line, LINE_FUNCTION, add_entry(encoder, FUNCTIONS, &function));
	protobuf_put_number(&line, LINE_NUMBER, frame->line);
	put_part(location, LOCATION_LINE, &line);
}

static uint32_t add_location(struct encoder *encoder, const uint32_t *frames, size_t count)
{
	const struct profile *profile = encoder->profile;
	const struct frame *outer = profile_frame(profile, frames[count - 1]);
	struct buffer mapping = { 0 }, location = { 0 };

	put_string_index(encoder, &mapping, MAPPING_FILE, profile_string(profile, outer->path));
	put_attribute_index(encoder, &mapping, MAPPING_ATTRIBUTES,
			    "process.executable.build_id.gnu",
			    profile_string(profile, outer->build_id));
	protobuf_put_number(&location, LOCATION_MAPPING, add_entry(encoder, MAPPINGS, &mapping));
	for (size_t i = 0; i < count; i++)
		put_line(encoder, &location, profile_frame(profile, frames[i]));
	put_attribute_index(encoder, &location, LOCATION_ATTRIBUTES, "profile.frame.type",
			    frame_types[outer->kind]);
	return add_entry(encoder, LOCATIONS, &location);
}

static uint32_t add_stack(struct encoder *encoder, uint32_t id)
{
	size_t depth;
	const uint32_t *frames = profile_stack(encoder->profile, id, &depth);
	struct buffer locations = { 0 }, stack = { 0 };

	for (size_t at = 0, size; at < depth; at += size) {
		uint32_t *known = &encoder->locations[frames[at]];

		size = pprof_location_size(encoder->profile, frames + at, depth - at);
		if (size == 1 && !*known)
			*known = add_location(encoder, frames + at, 1);
		buffer_append_uleb(&locations,
				   size == 1 ? *known : add_location(encoder, frames + at, size));
	}
	put_part(&stack, STACK_LOCATIONS, &locations);
	return add_entry(encoder, STACKS, &stack);
}

static void put_type(struct encoder *encoder, struct buffer *out, unsigned int field,
		     const char *name, const char *unit)
{
	struct buffer type = { 0 };

	put_string_index(encoder, &type, TYPE_NAME, name);
	put_string_index(encoder, &type, TYPE_UNIT, unit);
	put_part(out, field, &type);
}

/*
 * Pyroscope knows samples of the CPU, and off_cpu with no period, as OpenTelemetry's profiler sends
 * them. It names anything else by the type of its period.
 */
static void put_types(struct encoder *encoder, struct buffer *out, const struct profile_info *info)
{
	const struct mode_spec *mode = &mode_specs[info->mode];

	put_type(encoder, out, OTLP_SAMPLE_TYPE,
		 mode->is_time ? mode->nanoseconds_type : mode->pprof.count,
		 mode->is_time ? "nanoseconds" : "count");
	if (info->mode == PROFILE_OFFCPU)
		return;
	put_type(encoder, out, OTLP_PERIOD_TYPE, mode->pprof.time, "nanoseconds");
	protobuf_put_number(out, OTLP_PERIOD, mode->is_time ? 1 : info->period);
}

static void put_profile(struct encoder *encoder, struct buffer *out, const struct payload *payload)
{
	const struct profile_info *info = profile_info(payload->interval);
	struct buffer profile = { 0 }, part = { 0 };

	protobuf_put_text(&part, SCOPE_NAME, "cprof");
	protobuf_put_text(&part, SCOPE_VERSION, CPROF_VERSION);
	protobuf_put_message(out, SCOPE_PROFILES_SCOPE, &part);
	put_types(encoder, &profile, info);
	for (size_t i = 0; i < payload->sample_count; i++) {
		protobuf_put_number(&part, SAMPLE_STACK,
				    add_stack(encoder, payload->samples[i].stack));
		put_packed_number(&part, SAMPLE_VALUES,
				  mode_scaled(info->mode, payload->samples[i].value));
		protobuf_put_message(&profile, OTLP_SAMPLE, &part);
	}
	protobuf_put_fixed64(&profile, OTLP_TIME, info->start + payload->time_shift);
	protobuf_put_number(&profile, OTLP_DURATION, info->duration);
	protobuf_put_bytes(&profile, OTLP_ID, payload->id, sizeof(payload->id));
	put_part(out, SCOPE_PROFILES_PROFILE, &profile);
	buffer_free(&part);
}

static void put_resource(struct buffer *out, const struct payload *payload)
{
	struct buffer resource = { 0 }, attribute = { 0 };

	for (size_t i = 0; i < payload->label_count; i++) {
		const struct label_pair *label = &payload->labels[i];

		protobuf_put_bytes(&attribute, ATTRIBUTE_KEY, label->name, label->name_size);
		put_value(&attribute, label->value);
		put_part(&resource, RESOURCE_ATTRIBUTE, &attribute);
	}
	put_part(out, RESOURCE_PROFILES_RESOURCE, &resource);
}

/* Each table starts with an entry that stands for none. That of the links has ids of zeros. */
static void start_tables(struct encoder *encoder)
{
	static const char zeros[16];

	for (enum table_field table = MAPPINGS; table < TABLES_END; table++) {
		struct buffer none = { 0 };

		if (table == LINKS) {
			protobuf_put_bytes(&none, LINK_TRACE, zeros, sizeof(zeros));
			protobuf_put_bytes(&none, LINK_SPAN, zeros, sizeof(zeros) / 2);
		}
		add_entry(encoder, table, &none);
	}
}

static void put_tables(struct encoder *encoder, struct buffer *out)
{
	struct buffer dictionary = { 0 };

	for (enum table_field field = MAPPINGS; field < TABLES_END; field++) {
		struct intern *table = &encoder->tables[field];

		for (uint32_t i = 0; i < intern_count(table); i++)
			protobuf_put_bytes(&dictionary, field, intern_data(table, i),
					   intern_size(table, i));
		intern_free(table);
	}
	put_part(out, REQUEST_DICTIONARY, &dictionary);
}

static int encode(const struct payload *payload, struct buffer *body, uint64_t *unpacked)
{
	struct encoder encoder = {
		.profile = payload->interval,
		.locations = calloc(profile_frame_count(payload->interval) + 1, sizeof(uint32_t)),
	};
	struct buffer request = { 0 }, resource = { 0 }, scope = { 0 };
	int err;

	if (!encoder.locations)
		return -ENOMEM;
	start_tables(&encoder);
	put_resource(&resource, payload);
	put_profile(&encoder, &scope, payload);
	put_part(&resource, RESOURCE_PROFILES_SCOPE_PROFILES, &scope);
	put_part(&request, REQUEST_RESOURCE_PROFILES, &resource);
	put_tables(&encoder, &request);
	*unpacked = request.size;
	err = encoder.error ?: gzip_pack(&request, body);
	buffer_free(&request);
	free(encoder.locations);
	return err;
}

/* Pyroscope's failures are text, and not the Status that the protocol asks for. */
static struct remark read_reply(struct reader reply, bool is_success)
{
	struct reader in = reply, inner = is_success ? reader_of("", 0) : reply;
	struct remark remark = { 0 };
	struct protobuf_field field;

	while (is_success && protobuf_next(&in, &field))
		if (field.number == RESPONSE_PARTIAL_SUCCESS && field.type == PROTOBUF_BYTES)
			inner = field.bytes;
	while (protobuf_next(&inner, &field)) {
		if (field.number == REMARK_MESSAGE && field.type == PROTOBUF_BYTES)
			remark.message = field.bytes;
		if (field.number == PARTIAL_REJECTED && is_success)
			remark.rejects = field.value != 0;
	}
	remark.is_unreadable = in.failed || inner.failed;
	if (!is_success && (remark.is_unreadable || !remark.message.size))
		remark.message = reply;
	return remark;
}

const struct protocol otlp_protocol = {
	.name = "otlp",
	.path = "/v1development/profiles",
	.headers = { "Content-Type: application/x-protobuf", "Content-Encoding: gzip" },
	.wrong_url =
		"check that --url is the base of a receiver of OTLP over HTTP, and that it has a pipeline for profiles",
	.label_names = { [SERIES_SERVICE] = "service.name",
			 [SERIES_HOST] = "host.name",
			 [SERIES_NAMESPACE] = "k8s.namespace.name",
			 [SERIES_CONTAINER] = "container.name",
			 [SERIES_CONTAINER_IN_POD] = "k8s.container.name",
			 [SERIES_POD] = "k8s.pod.name",
			 [SERIES_EXECUTABLE] = "process.executable.name" },
	.max_labels = 19, /* Pyroscope allows 30, and adds four to those above */
	.allows_dots = true,
	.encode = encode,
	.read_reply = read_reply,
};
