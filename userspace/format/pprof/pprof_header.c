#include "format/pprof/pprof_header.h"

#include <errno.h>

#include "base/text.h"
#include "format/pprof/pprof_values.h"

static struct value_type read_type(struct pprof_tables *tables, struct reader bytes)
{
	uint64_t fields[VALUE_TYPE_FIELDS];

	if (!protobuf_numbers(bytes, fields, VALUE_TYPE_FIELDS))
		pprof_tables_fail(tables, -EBADMSG);
	return (struct value_type){ pprof_tables_text(tables, fields[VALUE_TYPE_NAME]),
				    pprof_tables_text(tables, fields[VALUE_TYPE_UNIT]) };
}

static void read_comments(struct pprof_header *header, struct pprof_tables *tables,
			  struct reader indexes)
{
	while (reader_left(&indexes)) {
		const char *text = pprof_tables_text(tables, protobuf_varint(&indexes));

		if (!header->format && text_starts_with(text, PPROF_FORMAT_COMMENT)) {
			const char *number = text + strlen(PPROF_FORMAT_COMMENT);

			header->format =
				*number > '0' && *number <= '9' ? strtoull(number, NULL, 10) : 0;
		} else if (header->format && text_starts_with(text, PPROF_HOST_COMMENT)) {
			(void)text_format(header->host, sizeof(header->host), "%.255s",
					  text + strlen(PPROF_HOST_COMMENT));
		} else if (header->format && text_starts_with(text, PPROF_GAPS_COMMENT)) {
			header->gaps = strtoull(text + strlen(PPROF_GAPS_COMMENT), NULL, 10);
		}
	}
}

static void list_types(struct pprof_header *header, const struct value_types *types)
{
	for (size_t i = 0; i < types->count; i++) {
		size_t size = strlen(header->type_names);

		(void)text_format(header->type_names + size, sizeof(header->type_names) - size,
				  "%s%.60s", i ? ", " : "", types->items[i].name);
	}
}

void pprof_header_read(struct pprof_header *header, struct pprof_tables *tables,
		       struct reader message)
{
	struct value_types types = { .period_type = { "", "" }, .preferred = "" };
	struct protobuf_field field;
	struct reader rest = message;

	while (protobuf_next(&rest, &field)) {
		if (field.number == PPROF_SAMPLE_TYPE && types.count == PPROF_MAX_VALUES)
			pprof_tables_fail(tables, -E2BIG);
		else if (field.number == PPROF_SAMPLE_TYPE)
			types.items[types.count++] = read_type(tables, field.bytes);
		else if (field.number == PPROF_PERIOD_TYPE)
			types.period_type = read_type(tables, field.bytes);
		else if (field.number == PPROF_PERIOD)
			types.period = field.value;
		else if (field.number == PPROF_DEFAULT_SAMPLE_TYPE)
			types.preferred = pprof_tables_text(tables, field.value);
		else if (field.number == PPROF_COMMENT)
			read_comments(header, tables, field.bytes);
	}
	list_types(header, &types);
	pprof_tables_fail(tables,
			  types.count ? pprof_values_choose(header, &types, message) : -EBADMSG);
}
