#include "binary/unwind/unwind_roots.h"

#include <errno.h>
#include <sys/syscall.h>

#include "base/macros.h"
#include "binary/unwind/unwind_layer.h"

#define MOST_ENTRY_INSTRUCTIONS 64
#define MOST_STUB_INSTRUCTIONS 24
#define CLONE_BYTES_BEFORE_ROOT 48
#define MOST_SITES 256
#define LONGEST_CONTEXT_START 64
#define LANDING_PAD_BYTES 4 /* endbr64 or bti */
/* How far from clone the rest of the C library is looked for. */
#define LIBC_REACH (2 * MIB)

/* How glibc's __start_context begins: with no frame, it reads BX, as no function may. */
#ifdef UNWIND_X86_64
static const uint8_t context_start[] = {
	0x48, 0x89, 0xdc, 0x48, 0x8b, 0x3c, 0x24, 0x48, 0x85, 0xff
};
#else
static const uint8_t context_start[] = { 0xe0, 0x03, 0x13, 0xaa };
#endif

static const struct unwind_rule root = { .kind = UNWIND_ROOT };

struct patch {
	uint64_t start, end;
	struct unwind_rule rule;
};

struct patches {
	struct unwind_table *table;
	struct code_image *image;
	ARRAY(struct patch) list;
	int error;
};

static bool decode(struct code_image *image, uint64_t address, struct instruction *instruction)
{
	return code_ranges_find(&image->code, address) &&
	       instruction_decode(code_image_peek(image, address), address, instruction);
}

static void add_patch(struct patches *patches, uint64_t start, uint64_t end,
		      struct unwind_rule rule)
{
	if (array_push(&patches->list, (struct patch){ start, end, rule }))
		patches->error = -ENOMEM;
}

static int compare_patches(const void *a, const void *b)
{
	return COMPARE(((const struct patch *)a)->start, ((const struct patch *)b)->start);
}

static int apply_patches(struct patches *patches)
{
	struct unwind_layer layer = { .table = patches->table, .error = patches->error };

	array_sort(&patches->list, compare_patches);
	array_for_each(patch, &patches->list) {
		unwind_layer_add(&layer, patch->start, patch->end, &patch->rule);
		/* Without bounds, it would take the name of a symbol of no size before it. */
		if (patch->rule.kind == UNWIND_SIGNAL)
			unwind_layer_add_entry(&layer, patch->start + 1, patch->end);
	}
	array_free(&patches->list);
	return unwind_layer_override(&layer);
}

/*
 * The end of straight code that never returns, or 0. It ends with a call that is followed by
 * padding, by its own target, or by other rows: what comes then is another function.
 */
static uint64_t find_startup_end(struct patches *patches, uint64_t address)
{
	uint64_t first_call_end = 0;
	struct instruction instruction, next;

	for (int i = 0; i < MOST_ENTRY_INSTRUCTIONS; i++) {
		if (!decode(patches->image, address, &instruction) ||
		    instruction.flow == FLOW_RETURN)
			break;
		address += instruction.size;
		if (instruction_is_final(&instruction))
			return address;
		if (!instruction_is_call(&instruction))
			continue;
		if (instruction.target == address || !decode(patches->image, address, &next) ||
		    next.flow == FLOW_PADDING ||
		    unwind_table_find(patches->table, address)->kind != UNWIND_NONE)
			return address;
		first_call_end = first_call_end ? first_call_end : address;
	}
	return first_call_end;
}

/* Old linkers give a library the start of its code as an entry point, which is any function. */
int unwind_roots_mark_entry(struct unwind_table *table, struct code_image *image)
{
	struct patches patches = { .table = table, .image = image };
	uint64_t start = image->header.e_entry;
	bool is_program = image->header.e_type == ET_EXEC ||
			  (code_image_dynamic(image, DT_FLAGS_1) & DF_1_PIE);

	if (!start)
		return 0;
	if (unwind_table_find(table, start)->kind != UNWIND_NONE) {
		uint64_t end = start + unwind_table_entry_size(table, start);

		/* arm64's loader says that it has no caller only after a landing pad. */
		if (end > start &&
		    (is_program || unwind_table_find(table, end - 1)->kind == UNWIND_ROOT))
			add_patch(&patches, start, end, root);
	} else if (is_program || code_image_segment(image, PT_INTERP) ||
		   !code_image_dynamic(image, DT_NEEDED)) {
		add_patch(&patches, start, find_startup_end(&patches, start), root);
	}
	return apply_patches(&patches);
}

static bool has_frame(const struct unwind_table *table, const struct unwind_row *row)
{
	const struct unwind_rule *rule = intern_data(&table->rules, row->rule);

	return rule->kind == UNWIND_OFFSET &&
	       (rule->cfa_reg != UNWIND_REG_SP ||
		rule->cfa_offset > unwind_rule_at_entry().cfa_offset);
}

/* On arm64, compilers may leave epilogues out of the rows. */
int unwind_roots_mark_dead_ends(struct unwind_table *table)
{
	struct unwind_row *rows = table->rows.items;
	size_t next = 0;

	if (!unwind_rule_at_entry().cfa_offset)
		return 0;
	array_for_each(entry, &table->entries) {
		struct unwind_rule rule;
		size_t first;

		while (next < table->rows.count && rows[next].address <= entry->start)
			next++;
		first = next;
		while (next < table->rows.count &&
		       rows[next].address - entry->start < entry->size &&
		       has_frame(table, &rows[next]))
			next++;
		if (!first || next == first || next == table->rows.count ||
		    rows[next].address - entry->start != entry->size ||
		    has_frame(table, &rows[first - 1]))
			continue;
		rule = *(const struct unwind_rule *)intern_data(&table->rules, rows[next - 1].rule);
		rule.flags |= UNWIND_NEVER_RETURNS;
		if (intern_add(&table->rules, &rule, sizeof(rule), &rows[next - 1].rule) < 0)
			return -ENOMEM;
	}
	return 0;
}

bool unwind_roots_is_of_interest(const struct instruction *instruction)
{
	const struct effect *effect = &instruction->effects[0];

	return instruction->effect_count && effect->kind == EFFECT_CONSTANT &&
	       effect->reg == INSTRUCTION_SYSCALL_REG &&
	       (effect->offset == SYS_rt_sigreturn || effect->offset == SYS_clone ||
		effect->offset == SYS_clone3);
}

void unwind_roots_scan(struct code_image *image, uint64_t start, uint64_t end,
		       code_addresses *syscalls)
{
	struct instruction instruction;

	for (uint64_t address = start; address < end && syscalls->count < MOST_SITES; address++)
		if (decode(image, address, &instruction) &&
		    unwind_roots_is_of_interest(&instruction) && array_push(syscalls, address))
			return;
}

/* Moves on to the first instruction that is not plain, and decodes it. */
static bool run_straight(struct code_image *image, uint64_t *address,
			 struct instruction *instruction)
{
	for (int i = 0; i < MOST_STUB_INSTRUCTIONS && decode(image, *address, instruction); i++) {
		if (instruction->flow != FLOW_NEXT && instruction->flow != FLOW_PADDING)
			return true;
		*address += instruction->size;
	}
	return false;
}

/* A new thread calls its function by a pointer, then exits. The child of a fork returns instead. */
static uint64_t find_thread_end(struct code_image *image, uint64_t address)
{
	struct instruction instruction;
	uint64_t call_end;

	if (!run_straight(image, &address, &instruction) || instruction.flow != FLOW_CALL_INDIRECT)
		return 0;
	call_end = address += instruction.size;
	if (run_straight(image, &address, &instruction) && instruction.flow == FLOW_SYSCALL)
		return address + instruction.size;
	return call_end;
}

/* Until the result is tested, parent and child run the same code, on different stacks. */
static bool patch_clone(struct patches *patches, uint64_t syscall, uint64_t after_syscall)
{
	struct unwind_rule rule = *unwind_table_find(patches->table, syscall - 1);
	uint64_t address = after_syscall, child, child_end;
	struct instruction instruction = { .condition = CONDITION_OTHER };

	for (int branches = 0; instruction.condition == CONDITION_OTHER; branches++) {
		if (branches == 2 || !run_straight(patches->image, &address, &instruction) ||
		    instruction.flow != FLOW_BRANCH)
			return false;
		address += instruction.size;
	}
	child = instruction.condition == CONDITION_ZERO ? instruction.target : address;
	child_end = find_thread_end(patches->image, child);
	if (!child_end)
		return false;
	add_patch(patches, child, child_end, root);
	if (rule.kind == UNWIND_OFFSET) {
		if (decode(patches->image, address, &instruction) &&
		    instruction.flow == FLOW_RETURN)
			add_patch(patches, address, address + instruction.size, rule);
		rule.flags |= UNWIND_ROOT_IN_CHILD;
		add_patch(patches, syscall, address, rule);
	}
	return true;
}

/* Returns whether the system call starts a thread. */
static bool patch_syscall(struct patches *patches, uint64_t start)
{
	struct instruction load, syscall;
	uint64_t address = start;

	if (!decode(patches->image, start, &load) ||
	    !run_straight(patches->image, &address, &syscall) || syscall.flow != FLOW_SYSCALL)
		return false;
	if (load.effects[0].offset != SYS_rt_sigreturn)
		return patch_clone(patches, address, address + syscall.size);
	/* A handler's return address is looked up a byte early, as all are. */
	if (address == start + load.size)
		add_patch(patches, start - 1, address + syscall.size,
			  (struct unwind_rule){ .kind = UNWIND_SIGNAL });
	return false;
}

/* makecontext makes the trampoline's first byte a return address, so its root starts earlier. */
static void patch_context_start(struct patches *patches, uint64_t clone)
{
	const size_t reach = LANDING_PAD_BYTES + sizeof(context_start);
	const struct unwind_table *table = patches->table;

	for (size_t i = unwind_table_entries_below(table, clone - MIN(clone, LIBC_REACH));
	     i < table->entries.count; i++) {
		uint64_t start = table->base + table->entries.items[i].start;
		uint32_t size = table->entries.items[i].size;
		struct reader code;

		if (start > clone + LIBC_REACH)
			return;
		if (size > LONGEST_CONTEXT_START ||
		    unwind_table_find(table, start)->cfa_offset > unwind_rule_at_entry().cfa_offset)
			continue;
		code = code_image_peek(patches->image, start);
		if (code.size >= reach &&
		    memmem(code.data, reach, context_start, sizeof(context_start)))
			add_patch(patches, start - 1, start + size, root);
	}
}

/* It pushes the address of its own end, which exits, and jumps to the fiber's function. */
size_t unwind_roots_match_fiber(struct code_image *image, uint64_t address)
{
	static const struct {
		const char *bytes;
		size_t size;
	} forms[] = {
		{ "\x55\xff\xe3\x48\x31\xff\xe8", 11 },
		{ "\xf3\x0f\x1e\xfa\x55\xff\xe3\xf3\x0f\x1e\xfa\x48\x31\xff\xe8", 19 },
	};
	struct reader code = code_image_peek(image, address);

	for (size_t i = 0; image->header.e_machine == EM_X86_64 && i < ARRAY_SIZE(forms); i++)
		if (code.size >= forms[i].size &&
		    !memcmp(code.data, forms[i].bytes, strlen(forms[i].bytes)))
			return forms[i].size;
	return 0;
}

/* glibc marks the child's code as a root. The system call is just before it. */
static void scan_before_roots(struct patches *patches, code_addresses *syscalls)
{
	const struct unwind_table *table = patches->table;
	unsigned int left = MOST_SITES;
	uint32_t id;

	if (!intern_find(&table->rules, &root, sizeof(root), &id))
		return;
	for (size_t i = 0; left && i < table->rows.count; i++) {
		uint64_t address = table->base + table->rows.items[i].address;

		if (table->rows.items[i].rule != id)
			continue;
		unwind_roots_scan(patches->image, address - CLONE_BYTES_BEFORE_ROOT, address,
				  syscalls);
		left--;
	}
}

int unwind_roots_mark_threads(struct unwind_table *table, struct code_image *image,
			      code_addresses *syscalls)
{
	struct patches patches = { .table = table, .image = image };
	uint64_t clone = 0;

	scan_before_roots(&patches, syscalls);
	array_for_each(address, syscalls)
		if (patch_syscall(&patches, *address))
			clone = *address;
	if (clone)
		patch_context_start(&patches, clone);
	return apply_patches(&patches);
}
