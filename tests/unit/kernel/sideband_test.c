/* Records from several CPUs come out in order of time. The layouts are perf_event_open(2)'s. */
#include <criterion/criterion.h>

#include "base/clock.h"
#include "kernel/sideband.h"

static struct sideband sideband;
static struct buffer heard;

static void free_both(void)
{
	sideband_free(&sideband);
	buffer_free(&heard);
}

TestSuite(sideband, .fini = free_both);

static void add(uint32_t type, uint16_t misc, const void *body, size_t size, uint64_t time)
{
	struct perf_event_header header = { type, misc, sizeof(header) + size + sizeof(time) };
	struct buffer record = { 0 };

	buffer_append(&record, &header, sizeof(header));
	buffer_append(&record, body, size);
	buffer_append(&record, &time, sizeof(time));
	if (sideband_add(&sideband, (const void *)record.data) != time)
		cr_assert_fail();
	buffer_free(&record);
}

static void add_task(uint32_t type, uint32_t pid, uint32_t tid, uint64_t time)
{
	uint32_t body[6] = { pid, 1, tid, 1 };

	add(type, 0, body, sizeof(body), time);
}

static void add_comm(uint16_t misc, uint32_t pid, uint64_t time)
{
	uint32_t body[4] = { pid, pid, 'a' };

	add(PERF_RECORD_COMM, misc, body, sizeof(body), time);
}

static void add_mapping(uint32_t pid, uint64_t time)
{
	struct {
		uint32_t pid, tid;
		uint64_t start, size, offset;
		uint32_t major, minor;
		uint64_t inode, generation;
		uint32_t protection, flags;
		char path[8];
	} body = { pid, pid + 1, 0x1000, 0x2000, 0x3000, 8, 1, 12, 34, 5, 2, "/a b" };

	add(PERF_RECORD_MMAP2, 0, &body, sizeof(body), time);
}

static void hear_process(void *context, const struct process_event *event)
{
	static const char *const types[] = { [PROCESS_FORKED] = "fork",
					     [PROCESS_EXECED] = "exec",
					     [PROCESS_MAPPED] = "map",
					     [PROCESS_LEADER_EXITED] = "exit" };
	const struct map_entry *entry = &event->entry;

	if (event->type == PROCESS_EVENTS_LOST)
		buffer_printf(context, "gap %lu-%lu;", event->time, event->until);
	else
		buffer_printf(context, "%s %d;", types[event->type], event->pid);
	if (event->type == PROCESS_MAPPED)
		buffer_printf(context, "%lx-%lx %lx %lx %lu %lu %s;", entry->start, entry->end,
			      entry->offset, entry->device, entry->inode, entry->inode_generation,
			      entry->path);
}

static void hear_kernel_code(void *context, const struct kernel_code_event *event)
{
	buffer_printf(context, "%c%s %lx %u;", event->removed ? '-' : '+', event->name,
		      event->start, event->size);
}

static const char *deliver(uint64_t until)
{
	buffer_free(&heard);
	sideband_sort(&sideband);
	sideband_deliver(&sideband, until,
			 &(struct sideband_listener){ hear_process, hear_kernel_code, &heard });
	return heard.size ? heard.data : "";
}

Test(sideband, a_process_that_moves_between_cpus_is_told_of_in_order)
{
	add_comm(PERF_RECORD_MISC_COMM_EXEC, 7, 20);
	add_task(PERF_RECORD_EXIT, 7, 7, 40);
	add_task(PERF_RECORD_FORK, 7, 7, 10);
	add_mapping(7, 30);
	cr_assert_str_eq(deliver(9), "");
	cr_assert_str_eq(deliver(30), "fork 7;exec 7;map 7;1000-3000 3000 801 12 34 /a b;");
	add_task(PERF_RECORD_FORK, 8, 8, 35);
	cr_assert_str_eq(deliver(NEVER), "fork 8;exit 7;");
	cr_assert(sideband_is_empty(&sideband) && sideband.forks == 2);
}

Test(sideband, records_of_one_time_keep_their_order_and_a_gap_comes_at_its_start)
{
	add_task(PERF_RECORD_FORK, 9, 9, 10);
	add_task(PERF_RECORD_FORK, 7, 7, 10);
	add_task(PERF_RECORD_FORK, 8, 8, 15);
	sideband_add_gap(&sideband, 10, 20);
	cr_assert_str_eq(deliver(NEVER), "fork 9;fork 7;gap 10-20;fork 8;");
	cr_assert_eq(sideband.gaps, 1);
}

Test(sideband, threads_renamings_other_namespaces_and_short_records_are_not_told_of)
{
	add_task(PERF_RECORD_FORK, 7, 8, 1);
	add_task(PERF_RECORD_EXIT, 7, 8, 2);
	add_comm(0, 7, 3);
	add_task(PERF_RECORD_FORK, 0, 0, 4);
	add_task(PERF_RECORD_MMAP2, 7, 7, 5);
	add_task(PERF_RECORD_THROTTLE, 7, 7, 6);
	cr_assert_str_eq(deliver(NEVER), "");
	cr_assert(sideband.forks == 0 && sideband.throttles == 1);
}

Test(sideband, kernel_code_comes_and_goes)
{
	struct {
		uint64_t start;
		uint32_t size;
		uint16_t type, flags;
		char name[8];
	} body = { 0xf000, 64, PERF_RECORD_KSYMBOL_TYPE_BPF, PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER,
		   "bpf_a" };

	add(PERF_RECORD_KSYMBOL, 0, &body, sizeof(body), 2);
	body.flags = 0;
	add(PERF_RECORD_KSYMBOL, 0, &body, sizeof(body), 1);
	cr_assert_str_eq(deliver(NEVER), "+bpf_a f000 64;-bpf_a f000 64;");
}

#define ROUND 1000

/* The time of each record is its pid. */
static void hear_next(void *last, const struct process_event *event)
{
	if (event->pid != ++*(pid_t *)last)
		cr_assert_fail("%d came in place of %d", event->pid, *(pid_t *)last);
}

Test(sideband, a_queue_that_never_empties_loses_nothing_and_does_not_grow)
{
	pid_t last = 0;

	for (uint32_t first = 1; first < 100 * ROUND; first += ROUND) {
		for (uint32_t cpu = 0; cpu < 4; cpu++)
			for (uint32_t pid = first + 3 - cpu; pid < first + ROUND; pid += 4)
				add_task(PERF_RECORD_FORK, pid, pid, pid);
		sideband_sort(&sideband);
		sideband_deliver(&sideband, first + ROUND - 11,
				 &(struct sideband_listener){ hear_next, NULL, &last });
		cr_assert_lt(sideband.records.size, 2 * MIB);
	}
	cr_assert_eq(last, 100 * ROUND - 10);
}
