#include "resolve/stack/deferred_unwind.h"

#include <errno.h>
#include <sys/queue.h>

#include "base/intern.h"
#include "base/log.h"
#include "base/table.h"
#include "resolve/stack/blocked_stack.h"

/* The most that snapshots may hold while they wait for indexes. */
#define MAX_HELD_PAGES (32 * MIB / SNAPSHOT_PAGE_SIZE)
#define MAX_SHARING_SEARCH 256

/* The stacks of blocked threads that are with the workers at once. Each may hang one. */
#define MAX_COPIES 8

struct snapshot {
	LIST_ENTRY(snapshot) link;
	struct deferred_unwind *unwinder;
	struct trace *trace; /* NULL once given up */
	struct address_space *space; /* as it was at the sample */
	struct unwind_state state; /* of the trace's last frame */
	struct stack_copy copy;
	uint64_t time;
	uint64_t top, switches; /* as in struct stack_resume */
	uint32_t tid;
	bool started; /* its trace is bound */
	bool unread; /* its thread is blocked, and its pages have not come yet */
	bool spoiled; /* its walk ends by something that may pass */
	bool copying; /* a worker is reading its pages */
};

LIST_HEAD(snapshot_list, snapshot);

/* The pages that one CPU has sent ahead of a stack. */
struct arrival {
	uint64_t time;
	struct stack_copy copy;
};

struct deferred_unwind {
	struct worker_pool *pool;
	struct binding_set *bindings;
	struct table snapshots; /* by the address of their trace */
	struct intern walked; /* of struct walked_frame, each with its references */
	uint32_t walked_taken;
	struct table arrivals; /* by CPU */
	struct snapshot_list waiting;
	struct snapshot_list queued; /* unread, and not yet with a worker */
	size_t held_pages, copies;
	bool warned_of_denial;
};

struct deferred_unwind *deferred_unwind_new(struct worker_pool *pool, struct binding_set *bindings)
{
	struct deferred_unwind *unwinder = malloc(sizeof(*unwinder));

	if (unwinder)
		*unwinder = (struct deferred_unwind){ .pool = pool, .bindings = bindings };
	return unwinder;
}

/* With no memory for it, the next sample in that code costs another snapshot. */
static void note_walked(struct deferred_unwind *unwinder, const struct trace *trace)
{
	struct walked_frame frame = { trace_process(trace), *trace_last(trace) };
	uint32_t id;

	if (frame.location.binding &&
	    intern_add(&unwinder->walked, &frame, sizeof(frame), &id) > 0) {
		process_hold(frame.process);
		binding_hold(frame.location.binding);
	}
}

const struct walked_frame *deferred_unwind_take_walked(struct deferred_unwind *unwinder)
{
	const struct walked_frame *frame;

	if (unwinder->walked_taken) {
		frame = intern_data(&unwinder->walked, unwinder->walked_taken - 1);
		process_drop(frame->process);
		binding_drop(frame->location.binding);
	}
	if (unwinder->walked_taken < intern_count(&unwinder->walked))
		return intern_data(&unwinder->walked, unwinder->walked_taken++);
	intern_free(&unwinder->walked);
	unwinder->walked_taken = 0;
	return NULL;
}

static void end_walk(struct snapshot *snapshot, enum stack_end end)
{
	if (snapshot->trace) {
		trace_end_walk(snapshot->trace, end, snapshot->spoiled);
		table_remove(&snapshot->unwinder->snapshots, (uintptr_t)snapshot->trace);
		trace_drop(snapshot->trace);
		snapshot->trace = NULL;
	}
	if (snapshot->copying)
		return;
	LIST_REMOVE(snapshot, link);
	snapshot->unwinder->held_pages -= stack_copy_free(&snapshot->copy);
	address_space_drop(snapshot->space);
	free(snapshot);
}

static void end_walks(struct snapshot_list *list)
{
	for (struct snapshot *snapshot = LIST_FIRST(list), *next; snapshot; snapshot = next) {
		next = LIST_NEXT(snapshot, link);
		end_walk(snapshot, STACK_NO_FILE);
	}
}

void deferred_unwind_free(struct deferred_unwind *unwinder)
{
	if (!unwinder)
		return;
	end_walks(&unwinder->waiting);
	end_walks(&unwinder->queued);
	table_for_each(slot, &unwinder->arrivals) {
		stack_copy_free(&((struct arrival *)slot->value)->copy);
		free(slot->value);
	}
	table_free(&unwinder->arrivals);
	table_free(&unwinder->snapshots);
	while (deferred_unwind_take_walked(unwinder))
		continue;
	free(unwinder);
}

void deferred_unwind_add_page(struct deferred_unwind *unwinder, const struct page_record *page)
{
	struct arrival *arrival = table_get(&unwinder->arrivals, page->cpu);

	if (!arrival) {
		arrival = calloc(1, sizeof(*arrival));
		if (!arrival || table_put(&unwinder->arrivals, page->cpu, arrival)) {
			free(arrival);
			return;
		}
	}
	if (arrival->time != page->time)
		stack_copy_free(&arrival->copy);
	arrival->time = page->time;
	/* A page that there is no memory for is one more that could not be read. */
	(void)stack_copy_add(&arrival->copy, page->address, page->data);
}

/* A snapshot holds no code, but a runtime may know its own by what that calls. */
static void guess_code(const struct trace *trace, struct unwind_state *state)
{
	const struct backing *backing = location_backing(trace_last(trace));
	struct index_symbol callee;
	const struct index *index;
	uint64_t address;

	if (state->code || trace_user_depth(trace) < 2 || !backing || backing->is_file)
		return;
	index = location_index(trace_last(trace) - 1, &address);
	if (index && index_find_function(index, address, &callee))
		runtime_guess_code(callee.name, state);
}

/* One step outwards from the trace's last frame, whose module has been found. */
static enum stack_end step(struct deferred_unwind *unwinder, struct snapshot *snapshot)
{
	struct trace *trace = snapshot->trace;
	const struct unwind_rule *rule = location_rule(trace_last(trace));
	const struct mapping *mapping;
	enum stack_end end;

	/* BPF is told nothing, so that the next sample comes here too. */
	if (binding_may_improve(trace_last(trace)->binding)) {
		snapshot->spoiled = true;
		return STACK_NO_FILE;
	}
	note_walked(unwinder, trace);
	/* A signal handler returns to the very start of the trampoline. */
	if (rule->kind == UNWIND_SIGNAL && trace_user_depth(trace) > 1)
		trace_mark_last_exact(trace);
	guess_code(trace, &snapshot->state);
	end = trace_pass_run(trace, &snapshot->state) ?:
		      stack_copy_step(&snapshot->copy, &snapshot->state, rule);
	if (end)
		return end;
	if (trace_user_depth(trace) == MAX_USER_FRAMES)
		return STACK_TOO_DEEP;
	mapping = address_space_find(snapshot->space, unwind_lookup_address(&snapshot->state),
				     snapshot->time);
	if (!mapping)
		return STACK_NOT_CODE;
	if (trace_add_frame(trace, unwinder->bindings, mapping->backing,
			    unwind_frame(&snapshot->state)))
		return STACK_NO_SNAPSHOT;
	if (trace->stack_pointers.count)
		trace_add_stack_pointer(trace, snapshot->state.regs[UNWIND_REG_SP]);
	return STACK_GOES_ON;
}

/* From one sample of a thread to the next, most pages of its stack stay as they are. */
static void share_pages(struct deferred_unwind *unwinder, struct snapshot *snapshot)
{
	struct snapshot *other = LIST_NEXT(snapshot, link);

	for (int i = 0; other && i < MAX_SHARING_SEARCH; i++, other = LIST_NEXT(other, link)) {
		if (other->tid == snapshot->tid) {
			unwinder->held_pages -= stack_copy_share(&snapshot->copy, &other->copy);
			return;
		}
	}
}

/* Code in no file may be a run of a runtime's frames, whose end is known once those have come. */
static bool can_step(const struct trace *trace)
{
	const struct backing *backing = location_backing(trace_last(trace));

	return binding_is_settled(trace_last(trace)->binding) &&
	       (!trace->awaits_runtime || !backing || backing->is_file);
}

static void advance(struct deferred_unwind *unwinder, struct snapshot *snapshot)
{
	const struct trace *trace = snapshot->trace;
	enum stack_end end = STACK_GOES_ON;

	if (snapshot->unread)
		return;
	while (!end && snapshot->started && can_step(trace))
		end = step(unwinder, snapshot);
	if (!end && snapshot == LIST_FIRST(&unwinder->waiting))
		share_pages(unwinder, snapshot);
	if (!end && unwinder->held_pages > MAX_HELD_PAGES)
		end = STACK_NO_SNAPSHOT;
	if (end)
		end_walk(snapshot, end);
}

static void take_blocked_stack(void *context, int status, struct worker_message *reply)
{
	struct snapshot *snapshot = context;

	snapshot->copying = snapshot->unread = false;
	snapshot->unwinder->copies--;
	if (status == -EPERM && !snapshot->unwinder->warned_of_denial) {
		snapshot->unwinder->warned_of_denial = true;
		log_warning(
			"may not read the memory of thread %u, so waits that had already begun can be [truncated]: run cprof as root, or give it CAP_SYS_PTRACE",
			snapshot->tid);
	}
	if (status == -ETIMEDOUT && snapshot->trace)
		process_note_silence(trace_process(snapshot->trace));
	if (!status && snapshot->trace)
		status = blocked_stack_take(reply, &snapshot->copy);
	snapshot->unwinder->held_pages += snapshot->copy.pages.count;
	if (status || !snapshot->trace) {
		snapshot->spoiled = status != -EPERM;
		end_walk(snapshot, STACK_WAIT_NOT_UNWOUND);
		return;
	}
	if (snapshot->trace->flags & STACK_FUTEX_BITSET)
		trace_set_condition_offset(
			snapshot->trace,
			stack_copy_find_condition(&snapshot->copy,
						  snapshot->state.regs[UNWIND_REG_SP],
						  snapshot->trace->futex));
	advance(snapshot->unwinder, snapshot);
}

/*
 * A blocked thread's stack keeps, so it is read only when there is room for it. Thousands at once
 * would also stand in line before the jobs that open the files which their walks need.
 */
static void request_blocked_stacks(struct deferred_unwind *unwinder)
{
	for (struct snapshot *snapshot = LIST_FIRST(&unwinder->queued), *next;
	     snapshot && unwinder->copies < MAX_COPIES && unwinder->held_pages < MAX_HELD_PAGES / 2;
	     snapshot = next) {
		struct stack_resume resume = { snapshot->state, snapshot->top,
					       .switches = snapshot->switches };

		next = LIST_NEXT(snapshot, link);
		if (trace_process(snapshot->trace)->is_silent ||
		    blocked_stack_request(unwinder->pool, (pid_t)snapshot->tid, &resume,
					  take_blocked_stack, snapshot)) {
			snapshot->spoiled = true;
			end_walk(snapshot, STACK_WAIT_NOT_UNWOUND);
			continue;
		}
		LIST_REMOVE(snapshot, link);
		LIST_INSERT_HEAD(&unwinder->waiting, snapshot, link);
		snapshot->copying = true;
		unwinder->copies++;
	}
}

void deferred_unwind_add(struct deferred_unwind *unwinder, struct trace *trace,
			 const struct stack_record *record)
{
	const struct stack_resume *resume = stack_record_resume(record);
	struct arrival *arrival = table_get(&unwinder->arrivals, record->cpu);
	struct snapshot *snapshot = calloc(1, sizeof(*snapshot));

	if (!snapshot || table_put(&unwinder->snapshots, (uintptr_t)trace, snapshot)) {
		free(snapshot);
		trace_end_walk(trace, STACK_NO_SNAPSHOT, true);
		return;
	}
	snapshot->unwinder = unwinder;
	snapshot->trace = trace_hold(trace);
	snapshot->state = resume->state;
	snapshot->time = record->time;
	snapshot->tid = record->task.tid;
	snapshot->top = resume->top;
	snapshot->switches = resume->switches;
	snapshot->unread = record->flags & STACK_BLOCKED;
	LIST_INSERT_HEAD(&unwinder->waiting, snapshot, link);
	if (!snapshot->unread && arrival && arrival->time == record->time) {
		snapshot->copy = arrival->copy;
		arrival->copy = (struct stack_copy){ 0 };
		unwinder->held_pages += snapshot->copy.pages.count;
		if (trace_process(trace)->scan)
			advance(unwinder, snapshot);
	}
}

void deferred_unwind_start(struct deferred_unwind *unwinder, struct trace *trace)
{
	struct snapshot *snapshot = table_get(&unwinder->snapshots, (uintptr_t)trace);

	if (!snapshot)
		return;
	snapshot->started = true;
	snapshot->space = address_space_hold(trace_process(trace)->space);
	if (trace->end != STACK_PENDING) {
		end_walk(snapshot, trace->end);
	} else if (snapshot->unread) {
		LIST_REMOVE(snapshot, link);
		LIST_INSERT_HEAD(&unwinder->queued, snapshot, link);
		request_blocked_stacks(unwinder);
	} else {
		advance(unwinder, snapshot);
	}
}

void deferred_unwind_advance(struct deferred_unwind *unwinder)
{
	for (struct snapshot *snapshot = LIST_FIRST(&unwinder->waiting), *next; snapshot;
	     snapshot = next) {
		next = LIST_NEXT(snapshot, link);
		advance(unwinder, snapshot);
	}
	request_blocked_stacks(unwinder);
}

void deferred_unwind_give_up(struct deferred_unwind *unwinder, struct trace *trace)
{
	struct snapshot *snapshot = table_get(&unwinder->snapshots, (uintptr_t)trace);

	if (!snapshot)
		return;
	snapshot->spoiled = true;
	end_walk(snapshot, snapshot->unread ? STACK_WAIT_NOT_UNWOUND : STACK_NO_FILE);
}
