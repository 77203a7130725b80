#include "resolve/stack/deferred_unwind.h"

#include <errno.h>
#include <string.h>
#include <sys/queue.h>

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
	bool started; /* its trace has its backings */
	bool unread; /* its thread is blocked, and its pages have not come yet */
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
	struct module_set *modules;
	struct code_listener listener;
	struct table arrivals; /* by CPU */
	struct snapshot_list waiting;
	struct snapshot_list queued; /* unread, and not yet with a worker */
	size_t held_pages, copies;
	bool warned_of_denial;
};

struct deferred_unwind *deferred_unwind_new(struct worker_pool *pool, struct module_set *modules,
					    const struct code_listener *listener)
{
	struct deferred_unwind *unwinder = calloc(1, sizeof(*unwinder));

	if (unwinder)
		*unwinder = (struct deferred_unwind){ .pool = pool,
						      .modules = modules,
						      .listener = *listener };
	return unwinder;
}

static void end_walk(struct snapshot *snapshot, enum stack_end end)
{
	if (snapshot->trace) {
		snapshot->trace->end = end;
		snapshot->trace->snapshot = NULL;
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

/* A snapshot holds no code. But the only JIT code that calls CPython's loop is its trampolines. */
static bool is_python_trampoline(const struct trace *trace, const struct location *last)
{
	static const char loop[] = "_PyEval_EvalFrameDefault";
	struct index_symbol symbol;
	const struct index *index;
	uint64_t address;

	if (trace_user_depth(trace) < 2 || !last->backing || last->backing->is_file)
		return false;
	index = location_index(last - 1, &address);
	return index && index_find_function(index, address, &symbol) &&
	       !strncmp(symbol.name, loop, strlen(loop));
}

/* One step outwards from the trace's last frame, whose module has been found. */
static enum stack_end step(struct deferred_unwind *unwinder, struct snapshot *snapshot)
{
	struct trace *trace = snapshot->trace;
	struct location *last = &trace->frames.items[trace->frames.count - 1];
	const struct process *process = trace->sampled->process;
	const struct unwind_rule *rule = location_rule(last);
	const struct mapping *mapping;
	enum stack_end end;

	/* BPF is told nothing, so that the next sample comes here too. */
	if (location_may_improve(last)) {
		trace->spoiled = true;
		return STACK_NO_FILE;
	}
	if (last->backing)
		unwinder->listener.needed(unwinder->listener.context, process, last);
	/* A signal handler returns to the very start of the trampoline. */
	if (rule->kind == UNWIND_SIGNAL && trace_user_depth(trace) > 1)
		last->frame |= FRAME_EXACT;
	/* Those of later versions make a frame for the frame pointer. */
	if (!snapshot->state.code && is_python_trampoline(trace, last) &&
	    snapshot->state.regs[UNWIND_REG_FP] != snapshot->state.regs[UNWIND_REG_SP])
		snapshot->state.code = UNWIND_PYTHON_RETURN;
	end = stack_copy_step(&snapshot->copy, &snapshot->state, rule);
	if (end)
		return end;
	if (trace_user_depth(trace) == MAX_USER_FRAMES)
		return STACK_TOO_DEEP;
	mapping = address_space_find(snapshot->space, unwind_lookup_address(&snapshot->state),
				     snapshot->time);
	if (!mapping)
		return STACK_NOT_CODE;
	last = trace_add_frame(trace, mapping, unwind_frame(&snapshot->state));
	if (!last)
		return STACK_NO_SNAPSHOT;
	location_bind(last, unwinder->modules, process);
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

static void advance(struct deferred_unwind *unwinder, struct snapshot *snapshot)
{
	const struct trace *trace = snapshot->trace;
	enum stack_end end = STACK_GOES_ON;

	if (snapshot->unread)
		return;
	while (!end && snapshot->started &&
	       location_is_bound(&trace->frames.items[trace->frames.count - 1]))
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
		snapshot->trace->sampled->process->is_silent = true;
	if (!status && snapshot->trace)
		status = blocked_stack_take(reply, &snapshot->copy);
	snapshot->unwinder->held_pages += snapshot->copy.pages.count;
	if (status || !snapshot->trace) {
		if (snapshot->trace)
			snapshot->trace->spoiled = status != -EPERM;
		end_walk(snapshot, STACK_WAIT_NOT_UNWOUND);
		return;
	}
	if (snapshot->trace->flags & STACK_FUTEX_BITSET)
		snapshot->trace->condition_offset = stack_copy_find_condition(
			&snapshot->copy, snapshot->state.regs[UNWIND_REG_SP],
			snapshot->trace->futex);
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
		struct stack_resume resume = { snapshot->state, snapshot->top, snapshot->switches };

		next = LIST_NEXT(snapshot, link);
		if (snapshot->trace->sampled->process->is_silent ||
		    blocked_stack_request(unwinder->pool, (pid_t)snapshot->tid, &resume,
					  take_blocked_stack, snapshot)) {
			snapshot->trace->spoiled = true;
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
			 const struct stack_record *record, const struct stack_resume *resume)
{
	struct arrival *arrival = table_get(&unwinder->arrivals, record->cpu);
	struct snapshot *snapshot = calloc(1, sizeof(*snapshot));

	if (!snapshot) {
		trace->end = STACK_NO_SNAPSHOT;
		return;
	}
	snapshot->unwinder = unwinder;
	snapshot->trace = trace_hold(trace);
	snapshot->state = resume->state;
	snapshot->time = record->time;
	snapshot->tid = record->task.tid;
	trace->snapshot = snapshot;
	snapshot->top = resume->top;
	snapshot->switches = resume->switches;
	snapshot->unread = record->flags & STACK_BLOCKED;
	LIST_INSERT_HEAD(&unwinder->waiting, snapshot, link);
	if (!snapshot->unread && arrival && arrival->time == record->time) {
		snapshot->copy = arrival->copy;
		arrival->copy = (struct stack_copy){ 0 };
		unwinder->held_pages += snapshot->copy.pages.count;
		if (trace->sampled->process->scan)
			advance(unwinder, snapshot);
	}
}

void deferred_unwind_start(struct trace *trace)
{
	struct snapshot *snapshot = trace->snapshot;

	if (!snapshot)
		return;
	snapshot->started = true;
	snapshot->space = address_space_hold(trace->sampled->process->space);
	if (trace->end != STACK_PENDING) {
		end_walk(snapshot, trace->end);
	} else if (snapshot->unread) {
		LIST_REMOVE(snapshot, link);
		LIST_INSERT_HEAD(&snapshot->unwinder->queued, snapshot, link);
		request_blocked_stacks(snapshot->unwinder);
	} else {
		advance(snapshot->unwinder, snapshot);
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

void deferred_unwind_give_up(struct trace *trace)
{
	struct snapshot *snapshot = trace->snapshot;

	if (!snapshot)
		return;
	trace->spoiled = true;
	end_walk(snapshot, snapshot->unread ? STACK_WAIT_NOT_UNWOUND : STACK_NO_FILE);
}
