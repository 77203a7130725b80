#include "kernel/unwind_maps.h"

#include <bpf/bpf.h>
#include <string.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/intern.h"
#include "base/table.h"

/* Unused rows are swept out when either has been reached since the last sweep. */
#define SWEEP_AFTER_TIME MINUTE
#define SWEEP_AFTER_MODULES 64

struct known_process {
	struct process_code code;
	uint32_t next_victim; /* among its ranges */
	bool changed;
	bool in_use; /* sampled since it got its generation */
};

struct unwind_maps {
	struct unwind_map_handles handles;
	struct table processes; /* by pid */
	ARRAY(pid_t) changed;
	uint32_t last_generation;

	struct intern rules; /* a rule's id is its place in the kernel's array */
	struct table chunks; /* by key: whole_chunk or split_chunk */
	ARRAY(uint64_t) chunk_keys;
	uint64_t evictions;

	struct table used_modules; /* by id: those whose code was needed since the last sweep */
	uint64_t sweep_time;
};

static const char whole_chunk, split_chunk;

/* Tells a walk in progress that what it reads from now on may be another element's memory. */
static int update(struct unwind_maps *maps, int map, const void *key, const void *value)
{
	__atomic_fetch_add(maps->handles.version, 1, __ATOMIC_SEQ_CST);
	return bpf_map_update_elem(map, key, value, BPF_ANY);
}

static uint32_t rule_id(struct unwind_maps *maps, const struct unwind_rule *rule)
{
	uint32_t id;

	if (intern_find(&maps->rules, rule, sizeof(*rule), &id))
		return id;
	id = intern_count(&maps->rules);
	if (id >= MAX_RULES || update(maps, maps->handles.rules, &id, rule) ||
	    intern_add(&maps->rules, rule, sizeof(*rule), &id) < 0)
		return RULE_MISSING;
	return id;
}

struct unwind_maps *unwind_maps_new(const struct unwind_map_handles *handles)
{
	struct unwind_maps *maps = calloc(1, sizeof(*maps));

	if (!maps)
		return NULL;
	maps->handles = *handles;
	if (rule_id(maps, &(struct unwind_rule){ .kind = UNWIND_NONE }) != 0) {
		unwind_maps_free(maps);
		return NULL;
	}
	return maps;
}

void unwind_maps_free(struct unwind_maps *maps)
{
	if (!maps)
		return;
	table_for_each(slot, &maps->processes)
		free(slot->value);
	table_free(&maps->processes);
	array_free(&maps->changed);
	intern_free(&maps->rules);
	table_free(&maps->chunks);
	array_free(&maps->chunk_keys);
	table_free(&maps->used_modules);
	free(maps);
}

static void write_process(struct unwind_maps *maps, pid_t pid, struct known_process *known)
{
	known->changed = false;
	/* No entry is better than an old one. */
	if (update(maps, maps->handles.processes, &pid, &known->code))
		bpf_map_delete_elem(maps->handles.processes, &pid);
}

static void mark_changed(struct unwind_maps *maps, pid_t pid, struct known_process *known)
{
	if (known->changed)
		return;
	known->changed = true;
	if (array_push(&maps->changed, pid))
		write_process(maps, pid, known);
}

static void remove_chunk(struct unwind_maps *maps, size_t position)
{
	uint64_t *key = &maps->chunk_keys.items[position];

	bpf_map_delete_elem(maps->handles.chunks, key);
	table_remove(&maps->chunks, *key);
	*key = maps->chunk_keys.items[--maps->chunk_keys.count];
}

static void note_use(struct unwind_maps *maps, uint32_t module)
{
	(void)table_put(&maps->used_modules, module, maps);
}

/*
 * Removes the rows of modules that no process has. Those that were needed since the last sweep
 * stay, for the sake of short programs that run again and again.
 */
static void sweep_chunks(struct unwind_maps *maps)
{
	table_for_each(slot, &maps->processes) {
		const struct process_code *code = &((struct known_process *)slot->value)->code;

		for (uint32_t i = 0; i < code->count; i++)
			note_use(maps, code->ranges[i].module);
	}
	for (size_t i = maps->chunk_keys.count; i-- > 0;)
		if (!table_get(&maps->used_modules, maps->chunk_keys.items[i] >> 32))
			remove_chunk(maps, i);
	table_free(&maps->used_modules);
	maps->sweep_time = clock_monotonic() + SWEEP_AFTER_TIME;
}

void unwind_maps_flush(struct unwind_maps *maps)
{
	array_for_each(pid, &maps->changed) {
		struct known_process *known = table_get(&maps->processes, *pid);

		if (known && known->changed)
			write_process(maps, *pid, known);
	}
	maps->changed.count = 0;
	if (maps->used_modules.count >= SWEEP_AFTER_MODULES ||
	    clock_monotonic() >= maps->sweep_time)
		sweep_chunks(maps);
}

static void renew(struct unwind_maps *maps, pid_t pid, struct known_process *known)
{
	maps->last_generation = maps->last_generation % UINT32_MAX + 1;
	known->code.generation = maps->last_generation;
	known->code.count = 0;
	known->in_use = false;
	mark_changed(maps, pid, known);
}

uint32_t unwind_maps_renew_process(struct unwind_maps *maps, pid_t pid)
{
	struct known_process *known = table_get(&maps->processes, pid);
	uint32_t generation = known ? known->code.generation : 0;

	/* One that the kernel has not been given yet is as good as new. */
	if (known && known->changed && !known->in_use)
		return generation - 1;
	if (known)
		renew(maps, pid, known);
	return generation;
}

void unwind_maps_remove_process(struct unwind_maps *maps, pid_t pid)
{
	struct known_process *known = table_remove(&maps->processes, pid);

	if (known)
		bpf_map_delete_elem(maps->handles.processes, &pid);
	free(known);
}

static struct known_process *know(struct unwind_maps *maps, const struct process *process)
{
	struct known_process *known = table_get(&maps->processes, process->pid);

	if (!known) {
		if (maps->processes.count >= maps->handles.max_processes)
			return NULL;
		known = calloc(1, sizeof(*known));
		if (!known || table_put(&maps->processes, process->pid, known)) {
			free(known);
			return NULL;
		}
		known->code.start_time = process->start_time;
		known->code.exec_id = process->exec_id;
		renew(maps, process->pid, known);
	}
	known->in_use = true;
	return known;
}

void unwind_maps_add_process(struct unwind_maps *maps, const struct process *process)
{
	know(maps, process);
}

static bool overlap(const struct code_range *a, const struct code_range *b)
{
	return a->start < b->start + ((uint64_t)b->pages << CHUNK_PAGE_SHIFT) &&
	       b->start < a->start + ((uint64_t)a->pages << CHUNK_PAGE_SHIFT);
}

/* Returns whether that changed anything. */
static bool add_range(struct known_process *known, const struct code_range *range)
{
	struct process_code *code = &known->code;

	for (uint32_t i = code->count; i-- > 0;) {
		if (!memcmp(&code->ranges[i], range, sizeof(*range)))
			return false;
		if (overlap(&code->ranges[i], range))
			code->ranges[i] = code->ranges[--code->count];
	}
	code->ranges[code->count < MAX_RANGES ? code->count++ : known->next_victim++ % MAX_RANGES] =
		*range;
	return true;
}

/* The kernel tells nothing of which chunks are in use, and one that is comes back at once. */
static void evict_chunk(struct unwind_maps *maps)
{
	remove_chunk(maps, hash_word(maps->evictions++) % maps->chunk_keys.count);
}

/* Returns false if there are more rows than fit: the last one then says that they are missing. */
static bool fill_chunk(struct unwind_maps *maps, const struct index *index, uint64_t start,
		       uint64_t end, struct chunk *chunk)
{
	uint64_t page = start >> CHUNK_PAGE_SHIFT << CHUNK_PAGE_SHIFT, previous = start;
	size_t position = index_rows_up_to(index, start), count = 1;
	struct index_row row;

	memset(chunk, 0xff, sizeof(*chunk));
	chunk->rows[0] =
		position && index_row_at(index, position - 1, &row) ? rule_id(maps, row.rule) : 0;
	for (; index_row_at(index, position, &row) && row.address > previous && row.address < end;
	     position++) {
		if (count == CHUNK_ROWS) {
			chunk->rows[count - 1] |= RULE_MISSING;
			return false;
		}
		chunk->rows[count++] = (row.address - page) << 16 | rule_id(maps, row.rule);
		previous = row.address;
	}
	return true;
}

/* Returns whole_chunk, split_chunk, or NULL on failure. */
static const char *add_chunk(struct unwind_maps *maps, uint32_t module, const struct index *index,
			     uint64_t address, uint32_t shift)
{
	uint64_t key = chunk_key(module, address, shift), start = address >> shift << shift;
	const char *kind = table_get(&maps->chunks, key);
	struct chunk chunk;

	if (kind)
		return kind;
	kind = &whole_chunk;
	if (!fill_chunk(maps, index, start, start + (1 << shift), &chunk) &&
	    shift == CHUNK_PAGE_SHIFT) {
		kind = &split_chunk;
		memset(&chunk, 0xff, sizeof(chunk));
	}
	if (maps->chunk_keys.count && maps->chunk_keys.count >= maps->handles.max_chunks)
		evict_chunk(maps);
	if (array_push(&maps->chunk_keys, key))
		return NULL;
	if (table_put(&maps->chunks, key, (void *)kind) ||
	    update(maps, maps->handles.chunks, &key, &chunk)) {
		table_remove(&maps->chunks, key);
		maps->chunk_keys.count--;
		return NULL;
	}
	return kind;
}

/* Rules are never freed one by one. When months of new files have used them up, start afresh. */
static void forget_rules(struct unwind_maps *maps)
{
	while (maps->chunk_keys.count)
		evict_chunk(maps);
	table_for_each(slot, &maps->processes)
		renew(maps, (pid_t)slot->key, slot->value);
	unwind_maps_flush(maps);
	intern_free(&maps->rules);
	rule_id(maps, &(struct unwind_rule){ .kind = UNWIND_NONE });
}

void unwind_maps_add_code(struct unwind_maps *maps, const struct process *process,
			  const struct code_range *range, const struct index *index,
			  uint64_t address)
{
	struct known_process *known;

	if (intern_count(&maps->rules) > MAX_RULES - 2 * CHUNK_ROWS)
		forget_rules(maps);
	note_use(maps, range->module);
	known = know(maps, process);
	if (known && add_range(known, range))
		mark_changed(maps, process->pid, known);
	if (index && address < CHUNK_MAX_ADDRESS && intern_count(&maps->rules) &&
	    add_chunk(maps, range->module, index, address, CHUNK_PAGE_SHIFT) == &split_chunk)
		add_chunk(maps, range->module, index, address, CHUNK_PART_SHIFT);
}

void unwind_maps_counts(const struct unwind_maps *maps, struct unwind_map_counts *counts)
{
	*counts = (struct unwind_map_counts){ maps->processes.count, maps->chunk_keys.count,
					      maps->evictions };
}
