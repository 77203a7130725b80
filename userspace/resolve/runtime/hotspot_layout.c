/* Recognizes HotSpot, and takes the layout of its structs from the tables that it exports. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "base/text.h"
#include "bpf/runtime/window.h"
#include "resolve/runtime/hotspot.h"

#define MAX_ENTRIES 4096
#define MAX_ENTRY_WORDS 16
#define NAME_SIZE 48

/* What is gathered from the tables. Several rows may add to one member. */
struct facts {
	struct hotspot_offsets at;
	uint64_t heaps, interpreter, call_stub, threads, thread_count, release;
	__u16 heap_low, heap_high, map_low;
};

enum row_flag {
	OPTIONAL = 1, /* some versions do without it */
	POINTER = 2, /* as HOTSPOT_POINTER */
	STATIC = 4,
};

/* A field, or with no name the size of its type. One of the rows for a member must be found. */
struct row {
	const char *type, *field;
	size_t member;
	unsigned int flags;
};

#define AT(member) offsetof(struct facts, at.member)
#define FACT(member) offsetof(struct facts, member)

static const struct row rows[] = {
	{ "CodeCache", "_heap", FACT(heaps), STATIC },
	{ "CodeCache", "_heaps", FACT(heaps), STATIC },
	{ "AbstractInterpreter", "_code", FACT(interpreter), STATIC },
	{ "StubRoutines", "_call_stub_return_address", FACT(call_stub), STATIC },
	{ "Threads", "_thread_list", FACT(threads), STATIC },
	{ "ThreadsSMRSupport", "_java_thread_list", FACT(threads), STATIC },
	{ "Threads", "_number_of_threads", FACT(thread_count), STATIC },
	{ "Abstract_VM_Version", "_s_vm_release", FACT(release), STATIC },

	{ "GenericGrowableArray", "_len", AT(array_length), 0 },
	{ "GrowableArrayBase", "_len", AT(array_length), 0 },
	{ "GrowableArray<int>", "_data", AT(array_data), 0 },
	{ "CodeHeap", "_memory", AT(heap_start), 0 },
	{ "CodeHeap", "_segmap", AT(heap_map), 0 },
	{ "CodeHeap", "_log2_segment_size", AT(heap_shift), 0 },
	{ "CodeHeap", NULL, AT(heap_size), 0 },
	{ "VirtualSpace", "_low_boundary", FACT(heap_low), 0 },
	{ "VirtualSpace", "_high_boundary", FACT(heap_high), 0 },
	{ "VirtualSpace", "_low", FACT(map_low), 0 },
	{ "StubQueue", "_stub_buffer", AT(queue_start), 0 },
	{ "StubQueue", "_buffer_limit", AT(queue_limit), 0 },
	{ "HeapBlock::Header", "_used", AT(block_used), 0 },
	{ "HeapBlock", NULL, AT(block_size), 0 },

	{ "CodeBlob", "_header_size", AT(header_size), 0 },
	{ "CodeBlob", "_size", AT(blob_size), 0 },
	{ "CodeBlob", "_name", AT(blob_name), 0 },
	{ "CodeBlob", "_frame_size", AT(frame_size), 0 },
	{ "CodeBlob", "_code_begin", AT(code), POINTER },
	{ "CodeBlob", "_code_offset", AT(code), 0 },
	{ "CodeBlob", "_mutable_data", AT(mutable_data), OPTIONAL },
	{ "nmethod", "_metadata_offset", AT(metadata), 0 },
	{ "CodeBlob", "_relocation_size", AT(metadata), 0 },
	{ "nmethod", "_method", AT(method), 0 },
	{ "CompiledMethod", "_method", AT(method), 0 },
	{ "nmethod", "_compile_id", AT(compile_id), 0 },
	{ "nmethod", "_stub_offset", AT(stubs), 0 },
	{ "nmethod", "_deoptimize_offset", AT(deoptimize), 0 },
	{ "nmethod", "_deopt_handler_offset", AT(deoptimize), 0 },
	{ "CompiledMethod", "_deopt_handler_begin", AT(deoptimize), POINTER },
	{ "nmethod", "_deoptimize_mh_offset", AT(deoptimize_handle), 0 },
	{ "nmethod", "_deopt_mh_handler_offset", AT(deoptimize_handle), 0 },
	{ "CompiledMethod", "_deopt_mh_handler_begin", AT(deoptimize_handle), POINTER },
	{ "nmethod", "_orig_pc_offset", AT(original_pc), 0 },
	{ "nmethod", "_immutable_data", AT(fixed_data), OPTIONAL },
	{ "nmethod", "_scopes_pcs_offset", AT(descs), 0 },
	{ "nmethod", "_dependencies_offset", AT(descs_end), 0 },
	{ "nmethod", "_scopes_data_offset", AT(descs_end), 0 },
	{ "nmethod", "_scopes_data_offset", AT(scopes), 0 },
	{ "CompiledMethod", "_scopes_data_begin", AT(scopes), POINTER },
	{ "nmethod", NULL, AT(nmethod_size), 0 },

	{ "Method", "_constMethod", AT(constant), 0 },
	{ "Method", "_i2i_entry", AT(entry), 0 },
	{ "ConstMethod", "_constants", AT(pool), 0 },
	{ "ConstMethod", "_name_index", AT(name), 0 },
	{ "ConstMethod", "_signature_index", AT(signature), 0 },
	{ "ConstMethod", "_flags", AT(flags), 0 },
	{ "ConstMethod", "_flags._flags", AT(flags), 0 },
	{ "ConstMethod", "_code_size", AT(bytecode_size), 0 },
	{ "ConstMethod", "_constMethod_size", AT(words), 0 },
	{ "ConstMethod", NULL, AT(constant_size), 0 },
	{ "ConstantPool", "_pool_holder", AT(holder), 0 },
	{ "ConstantPool", "_source_file_name_index", AT(pool_source), OPTIONAL },
	{ "ConstantPool", NULL, AT(pool_size), 0 },
	{ "Klass", "_name", AT(class_name), 0 },
	{ "InstanceKlass", "_source_file_name_index", AT(class_source), OPTIONAL },
	{ "Symbol", "_length", AT(symbol_length), 0 },
	{ "Symbol", "_body", AT(symbol_body), 0 },

	{ "ThreadsList", "_length", AT(list_length), OPTIONAL },
	{ "ThreadsList", "_threads", AT(list_data), OPTIONAL },
	{ "JavaThread", "_next", AT(next_thread), OPTIONAL },
	{ "JavaThread", "_stack_base", AT(stack_base), 0 },
	{ "JavaThread", "_stack_size", AT(stack_size), 0 },
	{ "JavaThread", "_anchor", AT(anchor), 0 },
	{ "JavaThread", "_current_pending_monitor", AT(monitor), 0 },
	{ "Thread", "_current_pending_monitor", AT(monitor), 0 },
	{ "JavaFrameAnchor", "_last_Java_sp", AT(anchor_sp), 0 },
	{ "JavaFrameAnchor", "_last_Java_pc", AT(anchor_pc), 0 },
	{ "JavaFrameAnchor", "_last_Java_fp", AT(anchor_fp), 0 },
	{ "JavaCallWrapper", "_anchor", AT(wrapper_anchor), 0 },
};

#define ROW_COUNT ARRAY_SIZE(rows)

struct findings {
	bool has[ROW_COUNT];
	uint64_t values[ROW_COUNT];
};

static uint64_t read_word(struct remote *remote, uint64_t address)
{
	uint64_t word;

	remote_read(remote, &word, sizeof(word), address);
	return word;
}

static uint64_t read_export(const struct remote_file *file, const char *table, const char *part)
{
	char name[64];

	(void)text_format(name, sizeof(name), "gHotSpotVM%s%s", table, part);
	return read_word(file->remote, remote_file_find(file, name));
}

/* The word of an entry at the offset that an export gives. */
static size_t find_column(const struct remote_file *file, const char *table, const char *part)
{
	return read_export(file, table, part) / 8 % MAX_ENTRY_WORDS;
}

static void read_name(struct remote *remote, char name[NAME_SIZE], uint64_t address)
{
	remote_read(remote, name, NAME_SIZE - 1, address);
	name[NAME_SIZE - 1] = '\0';
}

/* `table` is "Struct", of the fields, or "Type". Each ends in an entry with no type. */
static void read_table(const struct remote_file *file, const char *table, struct findings *found)
{
	bool has_fields = !strcmp(table, "Struct");
	uint64_t address = read_export(file, table, "s"), entry[MAX_ENTRY_WORDS] = { 0 }, named = 0;
	uint64_t stride = MIN(read_export(file, table, "EntryArrayStride"), sizeof(entry));
	size_t type_at = find_column(file, table, "EntryTypeNameOffset");
	size_t value_at =
		find_column(file, table, has_fields ? "EntryOffsetOffset" : "EntrySizeOffset");
	size_t field_at = find_column(file, "Struct", "EntryFieldNameOffset");
	size_t static_at = find_column(file, "Struct", "EntryAddressOffset");
	char type[NAME_SIZE] = "";

	for (size_t i = 0; i < MAX_ENTRIES && !file->remote->error; i++, address += stride) {
		char field[NAME_SIZE] = "";

		if (!remote_read(file->remote, entry, stride, address) || !entry[type_at])
			return;
		if (entry[type_at] != named)
			read_name(file->remote, type, named = entry[type_at]);
		for (size_t row = 0; row < ROW_COUNT; row++) {
			if (!rows[row].field == has_fields || strcmp(rows[row].type, type) != 0)
				continue;
			if (has_fields && !*field)
				read_name(file->remote, field, entry[field_at]);
			if (has_fields && strcmp(rows[row].field, field) != 0)
				continue;
			found->has[row] = true;
			found->values[row] = entry[rows[row].flags & STATIC ? static_at : value_at];
		}
	}
}

/* The first row that was found for a member gives its value. Returns false if one has none. */
static bool gather(const struct findings *found, struct facts *facts)
{
	bool is_whole = true;

	for (size_t first = 0, end = 0; first < ROW_COUNT; first = end) {
		size_t row = first;
		__u16 offset;

		while (end < ROW_COUNT && rows[end].member == rows[first].member)
			end++;
		while (row + 1 < end && !found->has[row])
			row++;
		is_whole &= found->has[row] || (rows[row].flags & OPTIONAL);
		offset = found->values[row] | (rows[row].flags & POINTER ? HOTSPOT_POINTER : 0);
		if (rows[row].flags & STATIC)
			memcpy((char *)facts + rows[row].member, &found->values[row], 8);
		else
			memcpy((char *)facts + rows[row].member, &offset, sizeof(offset));
	}
	return is_whole;
}

static bool make_layout(const struct facts *facts, uint64_t root, struct hotspot_layout *layout)
{
	struct hotspot_offsets *at = &layout->at;

	layout->heaps = (__s32)(facts->heaps - root);
	layout->interpreter = (__s32)(facts->interpreter - root);
	layout->call_stub = (__s32)(facts->call_stub - root);
	layout->threads = (__s32)(facts->threads - root);
	*at = facts->at;
	at->heap_end = at->heap_start + facts->heap_high;
	at->heap_start += facts->heap_low;
	at->heap_map += facts->map_low;
	return at->heap_size <= RUNTIME_WINDOW_SIZE && at->constant_size <= RUNTIME_WINDOW_SIZE &&
	       at->block_size + at->nmethod_size <= RUNTIME_WINDOW_SIZE && at->symbol_length <= 6 &&
	       (at->symbol_body == 6 || at->symbol_body == 8);
}

/* The JVM of Java 8 calls itself 25, as in "25.472-b08". Only that one has a single heap. */
static unsigned long find_major(const char *release, const struct findings *found)
{
	return found->has[0] && text_starts_with(release, "25.") ? 8 : strtoul(release, NULL, 10);
}

bool hotspot_recognize(const struct remote_file *file, struct runtime_finding *finding)
{
	struct findings found = { 0 };
	struct facts facts = { 0 };
	char release[NAME_SIZE];
	unsigned long major;
	bool is_whole;

	finding->root = remote_file_find(file, "gHotSpotVMStructs");
	if (!finding->root)
		return false;
	read_table(file, "Struct", &found);
	read_table(file, "Type", &found);
	is_whole = gather(&found, &facts);
	/* The library's constructors fill in the tables. It is asked again until they have. */
	if (!is_whole && !(uint32_t)read_word(file->remote, facts.thread_count))
		file->remote->error = file->remote->error ?: -EFAULT;
	read_name(file->remote, release, read_word(file->remote, facts.release));
	major = find_major(release, &found);
	(void)text_format(finding->version, sizeof(finding->version), "of Java %u",
			  (unsigned int)major);
	finding->table.java.major = major;
	/* 23 and 24 are midway between two layouts of a compiled method. */
	if (major < 8 || (major > 22 && major != 25))
		finding->fault = RUNTIME_UNKNOWN_VERSION;
	else if (!is_whole || !make_layout(&facts, finding->root, &finding->table.java))
		finding->fault = RUNTIME_DAMAGED;
	else
		finding->fault = RUNTIME_NO_FAULT;
	return true;
}
