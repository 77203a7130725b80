#include "format/pprof/pprof_dictionary.h"

#include <errno.h>

#include "base/hash.h"
#include "format/pprof/pprof_schema.h"
#include "format/pprof/protobuf.h"

/* Sets *id to the entry's place in its section, from 1. Returns whether the entry is new. */
static bool assign_id(struct pprof_dictionary *dictionary, struct pprof_section *section,
		      unsigned int field, uint64_t hash, uint64_t *id)
{
	uint64_t key = hash_mix(hash_word(field), hash);

	*id = (uintptr_t)table_get(&dictionary->ids, key);
	if (*id)
		return false;
	*id = ++section->count;
	if (table_put(&dictionary->ids, key, (void *)(uintptr_t)*id))
		section->fresh.error = -ENOMEM;
	return true;
}

/* The id of a message that lacks only its id, and its number in the column. Empties the message. */
static uint64_t add_entry(struct pprof_dictionary *dictionary, struct pprof_section *section,
			  unsigned int field, struct buffer *entry, uint64_t number)
{
	uint64_t hash = hash_mix(hash_bytes(entry->data, entry->size), number), id;

	if (assign_id(dictionary, section, field, hash, &id) || entry->error) {
		protobuf_put_number(entry, PPROF_ID, id);
		protobuf_put_message(&section->fresh, field, entry);
	}
	buffer_resize(entry, 0);
	return id;
}

static uint64_t add_string(struct pprof_dictionary *dictionary, const char *text)
{
	uint64_t id;

	if (assign_id(dictionary, &dictionary->strings, PPROF_STRING,
		      hash_bytes(text, strlen(text)), &id))
		protobuf_put_text(&dictionary->strings.fresh, PPROF_STRING, text);
	return id - 1;
}

uint64_t pprof_dictionary_string(struct pprof_dictionary *dictionary, const char *text)
{
	if (!dictionary->strings.count)
		add_string(dictionary, "");
	return *text ? add_string(dictionary, text) : 0;
}

static void put_string(struct pprof_dictionary *dictionary, unsigned int field, const char *text)
{
	protobuf_put_number(&dictionary->entry, field, pprof_dictionary_string(dictionary, text));
}

/* With no start and no limit, pprof takes the addresses in a mapping for ELF addresses. */
static uint64_t add_mapping(struct pprof_dictionary *dictionary, const struct profile *profile,
			    const struct frame *frame)
{
	size_t kind = ARRAY_SIZE(pprof_kinds) - 1;

	while (kind && pprof_kinds[kind].kind != frame->kind)
		kind--;
	put_string(dictionary, MAPPING_FILE,
		   frame->path ? profile_string(profile, frame->path) : pprof_kinds[kind].file);
	put_string(dictionary, MAPPING_BUILD_ID, profile_string(profile, frame->build_id));
	protobuf_put_number(&dictionary->entry, MAPPING_HAS_FUNCTIONS, true);
	protobuf_put_number(&dictionary->entry, MAPPING_KIND, kind);
	return add_entry(dictionary, &dictionary->mappings, PPROF_MAPPING, &dictionary->entry, 0);
}

static uint64_t add_function(struct pprof_dictionary *dictionary, const struct profile *profile,
			     const struct frame *frame, uint64_t address)
{
	struct pprof_section *functions = &dictionary->functions;
	uint64_t old_count = functions->count, step = address - dictionary->last_address, id;

	put_string(dictionary, FUNCTION_SOURCE, profile_string(profile, frame->source));
	put_string(dictionary, FUNCTION_NAME, profile_string(profile, frame->name));
	put_string(dictionary, FUNCTION_NOTE, profile_string(profile, frame->note));
	protobuf_put_number(&dictionary->entry, FUNCTION_START_LINE, frame->start_line);
	id = add_entry(dictionary, functions, PPROF_FUNCTION, &dictionary->entry, address);
	if (dictionary->compact && id > old_count) {
		buffer_append_uleb(&functions->column, step << 1 ^ -(step >> 63));
		dictionary->last_address = address;
	}
	return id;
}

size_t pprof_location_size(const struct profile *profile, const uint32_t *frames, size_t left)
{
	const struct frame *inner = profile_frame(profile, frames[0]);
	size_t count = 1;

	for (; count < MIN(left, PPROF_MAX_LINES) && (inner->flags & FRAME_INLINED); count++) {
		const struct frame *outer = profile_frame(profile, frames[count]);

		if (outer->kind != inner->kind)
			break;
		inner = outer;
	}
	return count;
}

static uint64_t offset_of(const struct frame *frame)
{
	return frame->flags & FRAME_HAS_OFFSET ? frame->offset + 1ULL : 0;
}

static void put_line(struct pprof_dictionary *dictionary, const struct frame *frame,
		     uint64_t function, bool is_last)
{
	struct buffer *line = &dictionary->message;

	protobuf_put_number(line, LINE_FUNCTION, function);
	protobuf_put_number(line, LINE_NUMBER, frame->line);
	protobuf_put_number(line, LINE_INLINED, is_last && (frame->flags & FRAME_INLINED));
	if (!is_last || !dictionary->compact)
		protobuf_put_number(line, LINE_OFFSET, offset_of(frame));
	protobuf_put_message(&dictionary->location, LOCATION_LINE, line);
}

uint64_t pprof_dictionary_location(struct pprof_dictionary *dictionary,
				   const struct profile *profile, const uint32_t *frames,
				   size_t count)
{
	const struct frame *outer = profile_frame(profile, frames[count - 1]);
	bool implied = dictionary->compact && (outer->flags & FRAME_HAS_OFFSET) &&
		       outer->address > outer->offset;
	struct pprof_section *locations = &dictionary->locations;
	struct buffer *location = &dictionary->location;
	uint64_t old_count = locations->count, id;

	protobuf_put_number(location, LOCATION_MAPPING, add_mapping(dictionary, profile, outer));
	for (size_t i = 0; i < count; i++) {
		const struct frame *frame = profile_frame(profile, frames[i]);
		bool is_last = i == count - 1;
		uint64_t start = is_last && implied ? frame->address - frame->offset : 0;

		put_line(dictionary, frame, add_function(dictionary, profile, frame, start),
			 is_last);
	}
	protobuf_put_number(location, LOCATION_ADDRESS, implied ? 0 : outer->address);
	id = add_entry(dictionary, locations, PPROF_LOCATION, location, offset_of(outer));
	if (dictionary->compact && id > old_count)
		buffer_append_uleb(&locations->column, offset_of(outer));
	return id;
}

static void put_column(struct buffer *out, unsigned int field, struct buffer *column)
{
	if (column->size || column->error)
		protobuf_put_message(out, field, column);
}

void pprof_dictionary_flush(struct pprof_dictionary *dictionary, struct gzip_writer *writer)
{
	struct pprof_section *sections[] = { &dictionary->strings, &dictionary->mappings,
					     &dictionary->functions, &dictionary->locations };
	struct buffer columns = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(sections); i++) {
		gzip_writer_add(writer, &sections[i]->fresh);
		buffer_free(&sections[i]->fresh);
	}
	put_column(&columns, PPROF_OFFSETS, &dictionary->locations.column);
	put_column(&columns, PPROF_ADDRESSES, &dictionary->functions.column);
	gzip_writer_add(writer, &columns);
	buffer_free(&columns);
}

void pprof_dictionary_free(struct pprof_dictionary *dictionary)
{
	table_free(&dictionary->ids);
	buffer_free(&dictionary->strings.fresh);
	buffer_free(&dictionary->mappings.fresh);
	buffer_free(&dictionary->functions.fresh);
	buffer_free(&dictionary->locations.fresh);
	buffer_free(&dictionary->functions.column);
	buffer_free(&dictionary->locations.column);
	buffer_free(&dictionary->entry);
	buffer_free(&dictionary->location);
	buffer_free(&dictionary->message);
}
