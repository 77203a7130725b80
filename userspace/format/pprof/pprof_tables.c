#include "format/pprof/pprof_tables.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>

#include "base/text.h"
#include "format/pprof/pprof_schema.h"

/* Below this, a mapping is of a program that was linked for where it lies. */
#define FIRST_RELOCATED_ADDRESS (4 * GIB)
#define KERNEL_FILE_PREFIX "[kernel"

void pprof_tables_fail(struct pprof_tables *tables, int err)
{
	tables->error = tables->error ?: err;
}

static struct pprof_entry *find(const struct pprof_table *table, uint64_t id)
{
	uint64_t place = id;

	if (id - 1 >= table->entries.count || table->entries.items[id - 1].id != id)
		place = (uintptr_t)table_get(&table->strays, id);
	return place ? &table->entries.items[place - 1] : NULL;
}

static int add_entry(struct pprof_tables *tables, struct pprof_table *table, uint64_t id,
		     const struct reader *bytes)
{
	struct pprof_entry entry = { .id = id, .start = tables->bytes.size, .size = bytes->size };
	uintptr_t place = table->entries.count + 1;

	tables->has_id_0 |= !id;
	if (!id || find(table, id))
		return -EBADMSG;
	if (place > PPROF_MAX_ENTRIES || tables->bytes.size + bytes->size >= UINT32_MAX)
		return -E2BIG;
	buffer_append(&tables->bytes, bytes->data, bytes->size);
	buffer_append_byte(&tables->bytes, '\0');
	if (tables->bytes.error || array_push(&table->entries, entry))
		return -ENOMEM;
	return id == place ? 0 : table_put(&table->strays, id, (void *)place);
}

static int add_message(struct pprof_tables *tables, struct pprof_table *table,
		       const struct reader *bytes)
{
	uint64_t fields[PPROF_ID + 1];

	if (!protobuf_numbers(*bytes, fields, ARRAY_SIZE(fields)))
		return -EBADMSG;
	return add_entry(tables, table, fields[PPROF_ID], bytes);
}

static int add_string(struct pprof_tables *tables, const struct reader *bytes)
{
	size_t index = tables->strings.entries.count, start = tables->bytes.size;
	int err = !index && bytes->size ? -EBADMSG :
					  add_entry(tables, &tables->strings, index + 1, bytes);

	for (size_t i = 0; !err && i < bytes->size; i++)
		if (!tables->bytes.data[start + i])
			tables->bytes.data[start + i] = '?';
	return err;
}

static int add_column(struct pprof_table *table, struct reader numbers, bool holds_steps)
{
	while (reader_left(&numbers)) {
		uint64_t number = protobuf_varint(&numbers);
		size_t count = table->column.count;

		if (count == PPROF_MAX_ENTRIES)
			return -E2BIG;
		if (holds_steps)
			number = (count ? table->column.items[count - 1] : 0) +
				 (number >> 1 ^ -(number & 1));
		if (array_push(&table->column, number))
			return -ENOMEM;
	}
	return numbers.failed ? -EBADMSG : 0;
}

static uint64_t column_at(const struct pprof_table *table, uint64_t id)
{
	return id - 1 < table->column.count ? table->column.items[id - 1] : 0;
}

void pprof_tables_add(struct pprof_tables *tables, const struct protobuf_field *field)
{
	int err = 0;

	if (field->number == PPROF_STRING)
		err = add_string(tables, &field->bytes);
	else if (field->number == PPROF_MAPPING)
		err = add_message(tables, &tables->mappings, &field->bytes);
	else if (field->number == PPROF_FUNCTION)
		err = add_message(tables, &tables->functions, &field->bytes);
	else if (field->number == PPROF_LOCATION)
		err = add_message(tables, &tables->locations, &field->bytes);
	else if (field->number == PPROF_OFFSETS)
		err = add_column(&tables->locations, field->bytes, false);
	else if (field->number == PPROF_ADDRESSES)
		err = add_column(&tables->functions, field->bytes, true);
	pprof_tables_fail(tables, err);
}

void pprof_tables_use(struct pprof_tables *tables, struct profile *profile)
{
	tables->profile = profile;
	tables->frames.count = tables->lone_frames.count = 0;
	array_for_each(entry, &tables->strings.entries)
		entry->known_count = 0;
	array_for_each(entry, &tables->locations.entries)
		entry->known_count = 0;
}

static struct pprof_entry *require(struct pprof_tables *tables, const struct pprof_table *table,
				   uint64_t id)
{
	struct pprof_entry *entry = find(table, id);

	if (!entry)
		pprof_tables_fail(tables, -EBADMSG);
	return entry;
}

static struct reader bytes_of(const struct pprof_tables *tables, const struct pprof_entry *entry)
{
	return entry ? reader_of(tables->bytes.data + entry->start, entry->size) :
		       reader_of(NULL, 0);
}

const char *pprof_tables_text(struct pprof_tables *tables, uint64_t index)
{
	const struct pprof_entry *entry = require(tables, &tables->strings, index + 1);

	return entry ? tables->bytes.data + entry->start : "";
}

uint32_t pprof_tables_string(struct pprof_tables *tables, uint64_t index)
{
	struct pprof_entry *entry = require(tables, &tables->strings, index + 1);

	if (!entry)
		return 0;
	if (!entry->known_count) {
		entry->known = profile_add_string(tables->profile,
						  tables->bytes.data + entry->start, entry->size);
		entry->known_count = 1;
	}
	return entry->known;
}

/* Fills in what a frame has from its mapping. Like pprof, takes a missing mapping for none. */
static void place_frame(struct pprof_tables *tables, const uint64_t *location, struct frame *frame)
{
	const struct pprof_entry *entry = find(&tables->mappings, location[LOCATION_MAPPING]);
	const struct pprof_kind *kind = &pprof_kinds[0];
	uint64_t mapping[MAPPING_FIELDS];
	const char *file;

	protobuf_numbers(bytes_of(tables, entry), mapping, MAPPING_FIELDS);
	file = pprof_tables_text(tables, mapping[MAPPING_FILE]);
	if (tables->is_own && mapping[MAPPING_KIND] < ARRAY_SIZE(pprof_kinds))
		kind = &pprof_kinds[mapping[MAPPING_KIND]];
	frame->kind = kind->kind;
	frame->address = location[LOCATION_ADDRESS];
	frame->build_id = pprof_tables_string(tables, mapping[MAPPING_BUILD_ID]);
	if (strcmp(file, kind->file) != 0)
		frame->path = pprof_tables_string(tables, mapping[MAPPING_FILE]);
	if (tables->is_own)
		return;
	if (text_starts_with(file, KERNEL_FILE_PREFIX))
		frame->kind = FRAME_KERNEL;
	else if (frame->path && mapping[MAPPING_START] >= FIRST_RELOCATED_ADDRESS &&
		 frame->address >= mapping[MAPPING_START])
		frame->address += mapping[MAPPING_FILE_OFFSET] - mapping[MAPPING_START];
}

/* Other tools' addresses may be offsets in the file. The note keeps them from being looked up. */
static uint32_t name_by_address(struct pprof_tables *tables, struct frame *frame)
{
	const char *path = profile_string(tables->profile, frame->path);
	char name[320];

	if (!tables->is_own && frame->build_id)
		frame->note = profile_add_text(tables->profile, "other_tool");
	/* A path too long to be one is not searched for its last slash, once for each address. */
	if (strnlen(path, PATH_MAX) < PATH_MAX)
		path = text_basename(path);
	pprof_tables_fail(tables, text_format(name, sizeof(name), "%.255s%s0x%" PRIx64, path,
					      *path ? "@" : "", frame->address));
	return profile_add_text(tables->profile, name);
}

static void set_offset(struct frame *frame, uint64_t offset_plus_one)
{
	if (!offset_plus_one)
		return;
	frame->offset = offset_plus_one - 1;
	frame->flags |= FRAME_HAS_OFFSET;
}

/*
 * Returns the id of the function. Other tools always write lines and inlining, and cprof shows
 * those only if it recorded them.
 */
static uint64_t read_line(struct pprof_tables *tables, struct reader bytes, struct frame *frame)
{
	uint64_t line[LINE_FIELDS], function[FUNCTION_FIELDS];
	const struct pprof_entry *entry = NULL;

	if (!protobuf_numbers(bytes, line, LINE_FIELDS))
		pprof_tables_fail(tables, -EBADMSG);
	if (line[LINE_FUNCTION])
		entry = require(tables, &tables->functions, line[LINE_FUNCTION]);
	protobuf_numbers(bytes_of(tables, entry), function, FUNCTION_FIELDS);
	frame->name = pprof_tables_string(tables, function[FUNCTION_NAME]) ?:
			      pprof_tables_string(tables, function[FUNCTION_SYSTEM_NAME]);
	if (!tables->is_own) {
		frame->name = frame->name ?: name_by_address(tables, frame);
		return line[LINE_FUNCTION];
	}
	frame->source = pprof_tables_string(tables, function[FUNCTION_SOURCE]);
	frame->note = pprof_tables_string(tables, function[FUNCTION_NOTE]);
	frame->line = line[LINE_NUMBER];
	frame_set_start_line(frame, function[FUNCTION_START_LINE]);
	frame->flags = line[LINE_INLINED] ? FRAME_INLINED : 0;
	set_offset(frame, line[LINE_OFFSET]);
	return line[LINE_FUNCTION];
}

static void apply_columns(const struct pprof_tables *tables, uint64_t location, uint64_t function,
			  struct frame *outer)
{
	uint64_t start = column_at(&tables->functions, function);

	set_offset(outer, column_at(&tables->locations, location));
	if (start)
		outer->address = start + outer->offset;
}

/* The address becomes that of the function, where that is known. */
static void drop_offsets(struct frame *frames, size_t count)
{
	struct frame *outer = &frames[count - 1];
	bool has_start = outer->flags & FRAME_HAS_OFFSET && outer->address >= outer->offset;

	outer->address = has_start ? outer->address - outer->offset : 0;
	for (struct frame *frame = frames; frame <= outer; frame++) {
		frame->offset = 0;
		frame->flags &= ~FRAME_HAS_OFFSET;
	}
}

static void read_location(struct pprof_tables *tables, struct pprof_entry *entry)
{
	struct reader bytes = bytes_of(tables, entry);
	struct frame frames[PPROF_MAX_LINES], placed = { 0 };
	uint64_t location[LOCATION_FIELDS], function = 0;
	struct protobuf_field field;
	size_t count = 0;

	protobuf_numbers(bytes, location, LOCATION_FIELDS);
	place_frame(tables, location, &placed);
	while (!tables->error && protobuf_next(&bytes, &field)) {
		if (field.number == LOCATION_LINE && count == PPROF_MAX_LINES) {
			pprof_tables_fail(tables, -E2BIG);
		} else if (field.number == LOCATION_LINE) {
			frames[count] = placed;
			function = read_line(tables, field.bytes, &frames[count++]);
		}
	}
	if (!count) {
		placed.name = name_by_address(tables, &placed);
		frames[count++] = placed;
	}
	if (tables->is_own)
		apply_columns(tables, entry->id, function, &frames[count - 1]);
	if (tables->drops_offsets)
		drop_offsets(frames, count);
	entry->known = tables->frames.count;
	for (size_t i = 0; i < count; i++) {
		uint32_t id;

		frames[i].address = frames[count - 1].address;
		if (tables->is_own && i < count - 1)
			frames[i].flags |= FRAME_INLINED;
		id = profile_add_frame(tables->profile, &frames[i]);
		pprof_tables_fail(tables, array_push(&tables->frames, id));
	}
	entry->known_count = tables->error ? 0 : count;
}

static void note_lone_frame(struct pprof_tables *tables, uint64_t id, uint32_t frame)
{
	/* The ids of other tools may be addresses. */
	if (id > tables->locations.entries.count)
		return;
	while (tables->lone_frames.count <= id)
		if (array_push(&tables->lone_frames, 0))
			return; /* only slower */
	tables->lone_frames.items[id] = frame + 1;
}

/* Returns the new depth. */
static size_t push_location(struct pprof_tables *tables, uint64_t id, uint32_t *stack, size_t depth)
{
	struct pprof_entry *entry = require(tables, &tables->locations, id);

	if (entry && !entry->known_count && !tables->error)
		read_location(tables, entry);
	if (entry && depth + entry->known_count > PPROF_MAX_DEPTH)
		pprof_tables_fail(tables, -E2BIG);
	if (!entry || tables->error)
		return depth;
	if (entry->known_count == 1)
		note_lone_frame(tables, id, tables->frames.items[entry->known]);
	memcpy(stack + depth, tables->frames.items + entry->known,
	       entry->known_count * sizeof(*stack));
	return depth + entry->known_count;
}

void pprof_tables_stack(struct pprof_tables *tables, struct reader ids, uint32_t *stack,
			size_t *depth)
{
	size_t filled = *depth;

	while (reader_left(&ids)) {
		uint64_t id = protobuf_varint(&ids);

		if (id < tables->lone_frames.count && tables->lone_frames.items[id] &&
		    filled < PPROF_MAX_DEPTH)
			stack[filled++] = tables->lone_frames.items[id] - 1;
		else
			filled = push_location(tables, id, stack, filled);
	}
	*depth = filled;
}

void pprof_tables_free(struct pprof_tables *tables)
{
	struct pprof_table *all[] = { &tables->strings, &tables->mappings, &tables->functions,
				      &tables->locations };

	for (size_t i = 0; i < ARRAY_SIZE(all); i++) {
		array_free(&all[i]->entries);
		array_free(&all[i]->column);
		table_free(&all[i]->strays);
	}
	array_free(&tables->frames);
	array_free(&tables->lone_frames);
	buffer_free(&tables->bytes);
}
