#include "screen/rows.h"

#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "format/function_rows.h"
#include "format/stall_table.h"
#include "profile/wait_kind.h"

enum call_section {
	CALLERS,
	CALL_ITSELF,
	CALLEES,
};

enum wait_section {
	WAITS_STALLED,
	WAITS_IDLE_OR_HUNG,
	WAITS_IDLE,
};

/* NULL if memory ran out. */
static const char *keep_text(struct rows *rows, const char *text)
{
	uint32_t id;

	return text && intern_add(&rows->texts, text, strlen(text), &id) >= 0 ?
		       intern_data(&rows->texts, id) :
		       NULL;
}

/* Finds the row of a key, or adds it as `fresh`. NULL if memory ran out. */
static struct row *row_of(struct rows *rows, const uint64_t key[3], struct row fresh)
{
	uint32_t id;
	int added = intern_add(&rows->keys, key, 3 * sizeof(*key), &id);

	if (added > 0) {
		fresh.name = keep_text(rows, fresh.name);
		fresh.note = keep_text(rows, fresh.note ?: "");
		added = fresh.name && fresh.note ? array_push(&rows->all, fresh) : -ENOMEM;
	}
	return added < 0 ? NULL : &rows->all.items[id];
}

static int add_heading(struct rows *rows, int section, const char *text)
{
	return array_push(&rows->all, (struct row){ text, "", ROW_HEADING, section, .self = 0 });
}

static int compare_totals(const void *left, const void *right)
{
	const struct row *a = left, *b = right;
	int order = COMPARE(a->section, b->section);

	order = order ?: COMPARE(b->role == ROW_HEADING, a->role == ROW_HEADING);
	order = order ?: COMPARE(b->total, a->total);
	order = order ?: COMPARE(b->self, a->self);
	return order ?: strcmp(a->name, b->name) ?: strcmp(a->note, b->note);
}

static int compare_selves(const void *left, const void *right)
{
	const struct row *a = left, *b = right;

	return COMPARE(b->self, a->self) ?: compare_totals(a, b);
}

/* Moves each sample's self time to the function that the table of stalls would take for its call.
 */
static int count_own(struct function_rows *counted, const struct profile *profile)
{
	uint64_t *selves = calloc((size_t)intern_count(&counted->names.texts) + 1, sizeof(*selves));
	size_t count;
	const struct sample *samples = profile_samples(profile, &count);

	if (!selves)
		return -ENOMEM;
	for (size_t i = 0; i < count; i++) {
		struct wait_stack stack = { .profile = profile };
		size_t own;

		stack.frames = profile_stack(profile, samples[i].stack, &stack.depth);
		wait_stack_take_waker(&stack);
		if (!stack.depth || !samples[i].value)
			continue;
		own = wait_site_of_call(stack, false).own;
		selves[name_set_of_frame(&counted->names, SIDE_AFTER,
					 stack.frames[own < stack.depth ? own : 0])] +=
			samples[i].value;
	}
	array_for_each(row, &counted->all)
		if (!row->is_root)
			row->self[SIDE_AFTER] = selves[row->name];
	free(selves);
	return 0;
}

int rows_of_functions(struct rows *rows, const struct profile *profile, enum ranking ranking)
{
	struct function_rows counted = { .names = { .profiles = { profile },
						    .spelling.escaping = ESCAPE_TERMINAL } };
	int err = function_rows_count(&counted);

	if (!err && ranking == RANK_OWN)
		err = count_own(&counted, profile);
	array_for_each(one, &counted.all) {
		struct row row = { name_set_text(&counted.names, one->name),
				   one->is_root ? "with no stack" : "",
				   one->is_root ? ROW_OTHER : ROW_FUNCTION,
				   .self = one->self[SIDE_AFTER],
				   .total = (one->is_root ? one->self : one->total)[SIDE_AFTER] };

		if (!err && row.total)
			err = array_push(&rows->all, row);
	}
	rows->texts = counted.names.texts;
	counted.names.texts = (struct intern){ 0 };
	function_rows_free(&counted);
	array_sort(&rows->all, ranking == RANK_TOTAL ? compare_totals : compare_selves);
	return err;
}

static struct row *owner_of(struct rows *rows, const struct profile *profile,
			    const struct sample *sample, enum label label, struct buffer *name)
{
	const struct labels *labels = profile_labels(profile, sample->labels);
	uint32_t process = labels_get(labels, LABEL_PROCESS);
	struct row row = { .role = ROW_OWNER, .label = label };

	if (label_specs[label].is_number) {
		row.number = labels_number(labels, label);
		if (!row.number)
			row.label = label == LABEL_PID ? LABEL_PROCESS : LABEL_COMM;
	}
	if (!row.number)
		row.value = profile_string(profile, labels_get(labels, row.label));
	else if (label == LABEL_THREAD)
		row.note = profile_string(profile, process);
	buffer_resize(name, 0);
	/* The threads of one pid may have several comms. */
	spelling_append_root(name, profile, sample,
			     &(struct spelling){ ESCAPE_TERMINAL, false,
						 GROUP_LABEL + (label == LABEL_PID ? LABEL_PROCESS :
										     row.label) });
	if (row.label == LABEL_PID)
		buffer_printf(name, "-%u", row.number);
	row.name = name->error ? NULL : name->data;
	return row_of(rows, (uint64_t[]){ row.label, labels_get(labels, row.label), 0 }, row);
}

int rows_of_owners(struct rows *rows, const struct profile *profile, enum label label)
{
	struct buffer name = { 0 };
	size_t count;
	const struct sample *samples = profile_samples(profile, &count);
	int err = 0;

	for (size_t i = 0; i < count && !err; i++) {
		struct row *row = owner_of(rows, profile, &samples[i], label, &name);

		if (row)
			row->total += samples[i].value;
		else
			err = -ENOMEM;
	}
	buffer_free(&name);
	array_sort(&rows->all, compare_totals);
	return err;
}

/* A thread is preempted anywhere, so the run queue is one row, as in the table of stalls. */
static size_t find_call(struct wait_stack stack, enum wait_kind kind)
{
	if (kind == WAIT_RUN_QUEUE)
		return 0;
	if (wait_stack_first_user(stack) >= stack.depth)
		return stack.depth;
	return MIN(wait_site_of_call(stack, kind != WAIT_PAGE_FAULT).own, stack.depth - 1);
}

static struct row *wait_of(struct rows *rows, struct wait_judge *judge, const struct sample *sample,
			   struct buffer *text)
{
	struct wait_stack stack = { .profile = judge->profile };
	struct row row = { .name = "[kernel]", .role = ROW_OTHER };
	size_t call;

	stack.frames = profile_stack(stack.profile, sample->stack, &stack.depth);
	row.number = wait_kind_of(judge, stack.frames, stack.depth,
				  profile_labels(stack.profile, sample->labels)->of[LABEL_WAIT]);
	wait_stack_take_waker(&stack);
	buffer_resize(text, 0);
	call = find_call(stack, row.number);
	if (call < stack.depth) {
		spelling_append_frame(text, stack.profile, wait_stack_frame(stack, call),
				      &(struct spelling){ .escaping = ESCAPE_TERMINAL });
		row.name = keep_text(rows, text->data);
		row.role = ROW_FUNCTION;
		buffer_resize(text, 0);
	}
	buffer_append_string(text, wait_kind_name(row.number));
	if (stack.depth && text_starts_with(wait_stack_name(stack, 0), PROFILE_LOCK_PREFIX) &&
	    row.number != WAIT_GIL && row.number != WAIT_IDLE) {
		buffer_append_byte(text, ' ');
		spelling_append_inside(text, wait_stack_name(stack, 0),
				       row.number == WAIT_MONITOR &&
						       text_starts_with(wait_stack_name(stack, 0),
									PROFILE_MONITOR_PREFIX) ?
					       PROFILE_MONITOR_PREFIX :
					       PROFILE_LOCK_PREFIX);
	}
	row.note = keep_text(rows, text->data);
	if (text->error || !row.note)
		return NULL;
	return row_of(rows, (uint64_t[]){ (uintptr_t)row.name, (uintptr_t)row.note, 0 }, row);
}

int rows_of_waits(struct rows *rows, const struct profile *profile)
{
	uint64_t duration = profile_info(profile)->duration / MICROSECOND;
	struct wait_judge judge = { .profile = profile };
	struct buffer text = { 0 };
	size_t count;
	const struct sample *samples = profile_samples(profile, &count);
	unsigned int sections = 0;
	int err = 0;

	for (size_t i = 0; i < count && !err; i++) {
		struct row *row = wait_of(rows, &judge, &samples[i], &text);

		err = row ? 0 : -ENOMEM;
		if (row) {
			row->total += samples[i].value;
			row->waits += samples[i].waits;
		}
	}
	array_for_each(row, &rows->all) {
		if (row->number == WAIT_IDLE)
			row->section = WAITS_IDLE;
		else if (stall_table_may_be_idle(row->number, row->total, row->waits, duration))
			row->section = WAITS_IDLE_OR_HUNG;
		sections |= 1U << row->section;
	}
	if (!err && sections >> WAITS_IDLE_OR_HUNG & 1)
		err = add_heading(rows, WAITS_IDLE_OR_HUNG,
				  "Waits that lasted most of this time, so idle or hung:");
	if (!err && sections >> WAITS_IDLE & 1)
		err = add_heading(rows, WAITS_IDLE, "Waits for work:");
	wait_judge_free(&judge);
	buffer_free(&text);
	array_sort(&rows->all, compare_totals);
	return err;
}

/* `number` is the last stack that a row has counted. */
static int count_call(struct rows *rows, const struct stack_set *stacks,
		      const struct stack_entry *entry, size_t at, enum call_section section)
{
	uint32_t name = entry->names[at], stack = entry - stacks->entries.items + 1;
	struct row *row = row_of(rows, (uint64_t[]){ section, name, !at },
				 (struct row){ stack_set_name(stacks, name), at ? "" : "root",
					       at ? ROW_FUNCTION : ROW_OTHER, section, .self = 0 });

	if (!row)
		return -ENOMEM;
	if (row->number != stack)
		row->total += entry->values[SIDE_AFTER];
	row->number = stack;
	if (section == CALL_ITSELF && at + 1 == entry->depth)
		row->self += entry->values[SIDE_AFTER];
	return 0;
}

int rows_of_calls(struct rows *rows, const struct stack_set *stacks, const char *function)
{
	uint32_t name;
	int err = 0;

	if (!intern_find(&stacks->names.texts, function, strlen(function), &name))
		return 0;
	array_for_each(entry, &stacks->entries) {
		for (size_t at = 1; at < entry->depth && !err; at++) {
			if (entry->names[at] != name)
				continue;
			err = count_call(rows, stacks, entry, at - 1, CALLERS) ?:
				      count_call(rows, stacks, entry, at, CALL_ITSELF);
			if (!err && at + 1 < entry->depth)
				err = count_call(rows, stacks, entry, at + 1, CALLEES);
		}
	}
	if (rows->all.count) {
		err = err ?: add_heading(rows, CALLERS, "Callers:");
		err = err ?: add_heading(rows, CALL_ITSELF, "Function:");
		err = err ?: add_heading(rows, CALLEES, "Callees:");
	}
	array_sort(&rows->all, compare_totals);
	return err;
}

void rows_free(struct rows *rows)
{
	array_free(&rows->all);
	intern_free(&rows->texts);
	intern_free(&rows->keys);
	*rows = (struct rows){ 0 };
}
