#include "format/pprof/pprof.h"

#include <errno.h>

#include "base/log.h"
#include "format/pprof/pprof_decoder.h"
#include "format/pprof/pprof_encoder.h"
#include "format/pprof/pprof_schema.h"
#include "format/read_error.h"

int pprof_write(FILE *out, const struct profile *profile, const struct format_options *options)
{
	struct pprof_encoder encoder = { 0 };
	int err = pprof_encoder_write(&encoder, out, profile);

	(void)options;
	pprof_encoder_free(&encoder);
	return err;
}

/* Every pprof file holds the empty string and a sample type, and neither of them is text. */
bool pprof_recognize(const void *data, size_t size)
{
	struct reader message = reader_of(data, size);
	uint64_t type[VALUE_TYPE_FIELDS];
	struct protobuf_field field;

	while (protobuf_next(&message, &field)) {
		if (field.number == PPROF_STRING && !field.bytes.size)
			return true;
		if (field.number == PPROF_SAMPLE_TYPE &&
		    protobuf_numbers(field.bytes, type, VALUE_TYPE_FIELDS) && type[VALUE_TYPE_NAME])
			return true;
	}
	return gzip_recognize(data, size);
}

static int read_file(struct pprof_decoder *decoder, struct reader in, const char *name)
{
	const struct pprof_header *header = pprof_decoder_header(decoder);
	int err = pprof_decoder_load_file(decoder, &in) ?: pprof_decoder_add_samples(decoder);

	if (err)
		return pprof_decoder_log_error(decoder, err, name);
	if (*header->unit.type && !header->period && !header->wish.type)
		log_warning("%s measures %s in %s, and not CPU time%s%s", name, header->unit.type,
			    header->unit.name,
			    header->value_count > 1 ? ": --sample-type chooses from " : "",
			    header->value_count > 1 ? header->type_names : "");
	while (!err && reader_left(&in))
		err = pprof_decoder_load_interval(decoder, &in) ?:
								  pprof_decoder_add_samples(decoder);
	return err ? pprof_decoder_log_damage(decoder, err, name) : 0;
}

int pprof_read_type(const void *data, size_t size, const char *name, struct pprof_wish wish,
		    struct profile **profile)
{
	struct pprof_decoder *decoder = pprof_decoder_new();
	int err;

	if (!decoder)
		return read_error_log(-ENOMEM, name);
	pprof_decoder_want(decoder, wish);
	err = read_file(decoder, reader_of(data, size), name);
	*profile = err ? NULL : pprof_decoder_take_profile(decoder);
	pprof_decoder_free(decoder);
	return err;
}
