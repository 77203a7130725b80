/* Each sample meets its own program's mappings. The one live process is the test itself. */
#include <criterion/criterion.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "proc/proc_file.h"
#include "proc/process_table.h"

/* Above the kernel's highest pid. */
enum {
	PARENT = 5000000,
	CHILD,
	STRANGER
};

#define CODE 0x10000
#define OWN_CODE ((uintptr_t)process_table_sampled)

static struct worker_pool *pool;
static struct process_table *table;
static uint64_t now;
static int replacements, endings;

static void count_replacement(void *context, struct process *process, uint64_t time)
{
	(void)context, (void)process, (void)time;
	replacements++;
}

static void count_ending(void *context, const struct process *process)
{
	(void)context;
	endings += process->end_time != 0;
}

static void begin(enum process_scope scope)
{
	cr_assert_eq(worker_pool_start(&pool), 0);
	table = process_table_new(
		scope, pool,
		&(struct process_listener){ count_replacement, count_ending, count_ending, NULL });
	now = clock_monotonic();
	process_table_begin(table, now);
}

static void free_table(void)
{
	worker_pool_stop(pool);
	pool = NULL;
	process_table_free(table);
	table = NULL;
}

TestSuite(process_table, .fini = free_table);

static void tell(enum process_event_type type, pid_t pid, pid_t parent)
{
	process_table_apply(table,
			    &(struct process_event){
				    .type = type, .pid = pid, .parent = parent, .time = ++now });
}

static void tell_mapping(pid_t pid, uint64_t address, const char *path)
{
	struct map_entry entry = { .start = address, .end = address + 1, .inode = 1, .path = path };

	process_table_apply(
		table, &(struct process_event){
			       .type = PROCESS_MAPPED, .pid = pid, .time = ++now, .entry = entry });
}

static void tell_exec(pid_t pid, const char *path)
{
	tell(PROCESS_EXECED, pid, pid);
	tell_mapping(pid, CODE, path);
}

static void tell_gap(void)
{
	struct process_event gap = { .type = PROCESS_EVENTS_LOST, .until = clock_monotonic() };

	gap.time = gap.until - 1;
	now = gap.until;
	process_table_apply(table, &gap);
}

static struct task_facts task_of(pid_t pid, uint64_t start_time, uint64_t exec_id)
{
	struct task_facts task = { start_time, exec_id, .pid = pid, .tid = pid };
	struct proc_stat own;

	cr_assert_eq(proc_stat_read(getpid(), &own), 0);
	task.layout = program_layout(own.stack_start, own.code_end, own.data_end);
	return task;
}

/* The path that a sample at an address is put down to, or "?". */
static const char *sample(struct task_facts task, uint64_t address)
{
	const struct process *process = process_table_sampled(table, &task, &address, ++now);
	const struct mapping *mapping;

	worker_pool_wait(pool);
	mapping = address_space_find(process->space, address, now);
	if (!mapping)
		return "?";
	mapping->backing->sampled = true;
	return mapping->backing->path;
}

static const char *own_path(void)
{
	static char path[4096];

	cr_assert_gt(readlink("/proc/self/exe", path, sizeof(path) - 1), 0);
	return path;
}

Test(process_table, a_fork_has_its_parents_mappings_and_an_exec_has_none_of_them)
{
	begin(SCOPE_ALL);
	tell_exec(PARENT, "/bin/sh");
	tell_mapping(PARENT, 2 * CODE, "/lib/libsh.so");
	tell(PROCESS_FORKED, CHILD, PARENT);
	tell_mapping(PARENT, CODE, "/lib/later.so");
	cr_assert_str_eq(sample(task_of(CHILD, 2, 1), CODE), "/bin/sh");
	tell_exec(CHILD, "/bin/ls");
	cr_assert_eq(endings, 1);
	cr_assert_str_eq(sample(task_of(CHILD, 2, 2), CODE), "/bin/ls");
	cr_assert_str_eq(sample(task_of(CHILD, 2, 2), 2 * CODE), "?");
	cr_assert_str_eq(sample(task_of(PARENT, 1, 1), CODE), "/lib/later.so");
}

Test(process_table, a_holder_keeps_a_process_as_it_was_when_its_pid_is_reused)
{
	struct process *old;

	begin(SCOPE_ALL);
	tell_exec(PARENT, "/bin/sh");
	tell_exec(CHILD, "/bin/old");
	old = process_hold(process_table_find(table, CHILD));
	tell(PROCESS_FORKED, CHILD, PARENT);
	cr_assert_eq(old->end_time, now);
	cr_assert_str_eq(sample(task_of(CHILD, 2, 1), CODE), "/bin/sh");
	cr_assert_str_eq(address_space_find(old->space, CODE, now)->backing->path, "/bin/old");
	process_drop(old);
}

Test(process_table, a_sample_shows_a_reuse_or_an_exec_that_no_event_told_of)
{
	begin(SCOPE_ALL);
	tell_exec(PARENT, "/bin/old");
	tell_exec(CHILD, "/bin/old");
	cr_assert_str_eq(sample(task_of(PARENT, 1, 1), CODE), "/bin/old");
	cr_assert_str_eq(sample(task_of(CHILD, 1, 1), CODE), "/bin/old");
	cr_assert_str_eq(sample(task_of(PARENT, 2, 1), CODE), "?");
	cr_assert_str_eq(sample(task_of(CHILD, 1, 2), CODE), "?");
	cr_assert_eq(endings, 2);
}

Test(process_table, a_kernel_sample_in_the_middle_of_an_exec_ends_no_process)
{
	struct task_facts execing = task_of(PARENT, 1, 2);

	begin(SCOPE_ALL);
	tell_exec(PARENT, "/bin/sh");
	sample(task_of(PARENT, 1, 1), CODE);
	cr_assert_eq(process_table_sampled(table, &execing, NULL, ++now)->exec_id, 1);
	cr_assert_eq(endings, 0);
}

Test(process_table, the_listener_hears_when_sampled_code_is_replaced)
{
	begin(SCOPE_ALL);
	tell_exec(PARENT, "/lib/one.so");
	tell_mapping(PARENT, CODE, "/lib/two.so");
	cr_assert_str_eq(sample(task_of(PARENT, 1, 1), CODE), "/lib/two.so");
	cr_assert_eq(replacements, 0);
	tell_mapping(PARENT, CODE, "/lib/one.so");
	cr_assert_eq(replacements, 1);
}

Test(process_table, children_are_followed_only_if_asked_for_and_strangers_never)
{
	for (int children = 0; children < 2; children++) {
		begin(children ? SCOPE_KNOWN_AND_CHILDREN : SCOPE_KNOWN);
		cr_assert_eq(process_table_add(table, PARENT), 0);
		tell(PROCESS_FORKED, CHILD, PARENT);
		tell_exec(STRANGER, "/bin/sh");
		cr_assert_eq(process_table_count(table), 1U + children);
		tell(PROCESS_FORKED, PARENT, STRANGER);
		cr_assert_null(process_table_find(table, PARENT));
		free_table();
	}
}

Test(process_table, an_older_process_is_read_from_proc_unless_it_runs_another_program_by_now)
{
	struct task_facts before_exec = task_of(getpid(), 1, 1);

	begin(SCOPE_ALL);
	before_exec.layout++;
	cr_assert_str_eq(sample(before_exec, OWN_CODE), "?");
	cr_assert_str_eq(sample(task_of(getpid(), 1, 2), OWN_CODE), own_path());
}

static void note_path(void *context, void *process, uint64_t time)
{
	const struct mapping *mapping =
		address_space_find(((struct process *)process)->space, OWN_CODE, time);

	*(struct backing **)context = backing_hold(mapping->backing);
}

Test(process_table, samples_and_events_keep_their_order_while_proc_is_read)
{
	struct task_facts task = task_of(getpid(), 1, 1);
	struct backing *before = NULL, *after = NULL;
	uint64_t address = OWN_CODE;
	struct process *process;

	begin(SCOPE_ALL);
	process = process_table_sampled(table, &task, &address, ++now);
	process_table_await(process, &(struct process_waiter){ note_path, &before, process, now });
	tell_mapping(getpid(), OWN_CODE, "/lib/later.so");
	process_table_await(process, &(struct process_waiter){ note_path, &after, process, now });
	cr_assert(!before && !after);
	worker_pool_wait(pool);
	cr_assert_str_eq(before->path, own_path());
	cr_assert_str_eq(after->path, "/lib/later.so");
	backing_drop(before);
	backing_drop(after);
}

Test(process_table, a_fork_that_is_gone_is_read_through_its_parent)
{
	struct task_facts fork = task_of(CHILD, 1, 1);

	begin(SCOPE_ALL);
	fork.parent = getpid();
	cr_assert_str_eq(sample(fork, OWN_CODE), own_path());
}

Test(process_table, a_process_whose_exec_was_seen_is_not_read_until_a_gap)
{
	begin(SCOPE_ALL);
	tell(PROCESS_EXECED, getpid(), 0);
	tell_mapping(getpid(), OWN_CODE, "/lib/told.so");
	cr_assert_str_eq(sample(task_of(getpid(), 1, 1), OWN_CODE), "/lib/told.so");
	tell_gap();
	cr_assert_not(process_table_is_current(table, process_table_find(table, getpid())));
	cr_assert_eq(replacements, 1);

	/* Nothing tells which of the two was there between the gap and the reading. */
	cr_assert_str_eq(sample(task_of(getpid(), 1, 1), OWN_CODE), "?");
	now = clock_monotonic();
	cr_assert_str_eq(sample(task_of(getpid(), 1, 1), OWN_CODE), own_path());
	cr_assert(process_table_is_current(table, process_table_find(table, getpid())));
}

Test(process_table, after_a_gap_a_process_that_was_never_sampled_may_be_another)
{
	begin(SCOPE_ALL);
	tell_exec(PARENT, "/bin/old");
	tell_gap();
	tell(PROCESS_FORKED, CHILD, PARENT);
	cr_assert_str_eq(sample(task_of(PARENT, 1, 1), CODE), "?");
	cr_assert_str_eq(sample(task_of(CHILD, 2, 1), CODE), "?");
}

Test(process_table, code_outside_all_mappings_is_looked_for_once_a_second)
{
	int fd = open(own_path(), O_RDONLY);
	uintptr_t code;

	begin(SCOPE_ALL);
	sample(task_of(getpid(), 1, 1), OWN_CODE);
	code = (uintptr_t)mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0);
	cr_assert_str_eq(sample(task_of(getpid(), 1, 1), code), "?");
	now = clock_monotonic() + SECOND;
	cr_assert_str_eq(sample(task_of(getpid(), 1, 1), code), own_path());
	close(fd);
}

Test(process_table, a_process_is_kept_until_its_last_samples_are_in)
{
	begin(SCOPE_ALL);
	tell_exec(PARENT, "/bin/sh");
	tell(PROCESS_LEADER_EXITED, PARENT, 0);
	process_table_sweep(table, now);
	process_table_sweep(table, now);
	cr_assert_str_eq(sample(task_of(PARENT, 1, 1), CODE), "/bin/sh");
	process_table_sweep(table, clock_monotonic() + 1);
	cr_assert(process_table_count(table) == 0 && endings == 1);
}

static pid_t start_zombie(void)
{
	pid_t pid = fork();

	if (!pid)
		_exit(0);
	cr_assert_gt(pid, 0);
	return pid;
}

static size_t left_after_sweeps(uint64_t later)
{
	for (int i = 0; i < 2; i++)
		process_table_sweep(table, clock_monotonic() + 1 + later);
	return process_table_count(table);
}

Test(process_table, a_process_outlives_its_leader_for_as_long_as_it_has_its_pid)
{
	pid_t pid = start_zombie();

	begin(SCOPE_ALL);
	tell_exec(pid, "/bin/threads");
	tell(PROCESS_LEADER_EXITED, pid, 0);
	cr_assert_eq(left_after_sweeps(0), 1);
	cr_assert_str_eq(sample(task_of(pid, 1, 1), CODE), "/bin/threads");
	cr_assert_eq(waitpid(pid, NULL, 0), pid);
	cr_assert_eq(left_after_sweeps(0), 0);
}

Test(process_table, a_process_whose_leader_exited_unseen_is_forgotten_too)
{
	pid_t pid = start_zombie();

	begin(SCOPE_ALL);
	sample(task_of(pid, 1, 1), CODE);
	cr_assert_eq(left_after_sweeps(0), 1);
	cr_assert_eq(waitpid(pid, NULL, 0), pid);
	cr_assert_eq(left_after_sweeps(MINUTE), 0);
}
