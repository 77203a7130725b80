#include "kernel/cpu_events.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/shortage.h"
#include "kernel/preflight.h"

#define BUFFER_SIZE (128 * KIB)

/* No record is larger: the longest has a path of PATH_MAX. */
#define MAX_RECORD (5 * KIB)

struct cpu_event {
	int fd; /* -1 while its CPU is offline */
	int witness, witness_leader; /* see event_is_alive() */
	struct perf_event_mmap_page *buffer;
	uint64_t period; /* 0 for no timer */
	uint64_t heard_at; /* no record before this time is missing */
};

struct cpu_events {
	int program_fd, epoll;
	int count;
	struct cpu_event cpus[];
};

static size_t mapping_size(void)
{
	return getpagesize() + BUFFER_SIZE;
}

static void event_close(struct cpu_event *event)
{
	if (event->buffer)
		munmap(event->buffer, mapping_size());
	event->buffer = NULL;
	file_close(&event->fd);
	file_close(&event->witness);
	file_close(&event->witness_leader);
}

static int open_on(int cpu, struct perf_event_attr *attr, int leader, int *fd)
{
	*fd = (int)syscall(SYS_perf_event_open, attr, -1, cpu, leader, PERF_FLAG_FD_CLOEXEC);
	return *fd < 0 ? -errno : 0;
}

static int witness_open(struct cpu_event *event, int cpu)
{
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.read_format = PERF_FORMAT_GROUP,
		.disabled = 1,
	};
	int err = open_on(cpu, &attr, -1, &event->witness_leader);

	return err ? err : open_on(cpu, &attr, event->witness_leader, &event->witness);
}

/*
 * An event stops for good when its CPU goes offline, even for a moment or in an attempt that fails.
 * To read it would tell, but would interrupt that CPU. The kernel breaks up the CPU's groups at the
 * same time, and a group that is never enabled can be read from afar.
 */
static bool event_is_alive(const struct cpu_event *event)
{
	struct {
		uint64_t members, values[2];
	} group;

	return event->fd >= 0 && read(event->witness, &group, sizeof(group)) > 0 &&
	       group.members == ARRAY_SIZE(group.values);
}

static int event_start(const struct cpu_events *events, struct cpu_event *event)
{
	void *buffer = mmap(NULL, mapping_size(), PROT_READ | PROT_WRITE, MAP_SHARED, event->fd, 0);
	struct epoll_event watch = { .events = EPOLLIN };

	/* From mmap, EPERM is about locked memory and not about the right to profile. */
	if (buffer == MAP_FAILED)
		return errno == EPERM ? -EAGAIN : -errno;
	event->buffer = buffer;
	if (epoll_ctl(events->epoll, EPOLL_CTL_ADD, event->fd, &watch) ||
	    (event->period && ioctl(event->fd, PERF_EVENT_IOC_SET_BPF, events->program_fd)) ||
	    ioctl(event->fd, PERF_EVENT_IOC_ENABLE, 0))
		return -errno;
	return 0;
}

/* Gives -ENODEV for a CPU that is offline. */
static int event_open(struct cpu_events *events, int cpu)
{
	struct cpu_event *event = &events->cpus[cpu];
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.type = PERF_TYPE_SOFTWARE,
		.config = event->period ? PERF_COUNT_SW_CPU_CLOCK : PERF_COUNT_SW_DUMMY,
		.sample_period = event->period,
		.sample_type = PERF_SAMPLE_TIME,
		.disabled = 1,
		.mmap = 1,
		.mmap2 = 1,
		.comm = 1,
		.comm_exec = 1,
		.task = 1,
		.ksymbol = 1,
		.sample_id_all = 1,
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC,
		.watermark = 1,
		.wakeup_watermark = 1,
	};
	int err = witness_open(event, cpu);

	if (!err)
		err = open_on(cpu, &attr, -1, &event->fd);
	if (!err)
		err = event_start(events, event);
	if (err)
		event_close(event);
	return err;
}

static int explain(int err)
{
	if (err == -EAGAIN)
		return log_error(
			err,
			"no locked memory left for perf's buffers: raise kernel.perf_event_mlock_kb or `ulimit -l`, or give cprof CAP_IPC_LOCK");
	return preflight_explain_perf_event(err);
}

int cpu_events_open(uint64_t period, const struct cpu_list *cpus, int program_fd,
		    struct cpu_events **out)
{
	int count = libbpf_num_possible_cpus(), opened = 0, err = 0;
	bool all_cpus = !cpu_list_count(cpus);
	struct cpu_events *events;

	if (count < 0)
		return log_error(count, "can't count the CPUs (%s): %s", strerror(-count),
				 shortage_cure(count, "mount /sys"));
	events = calloc(1, sizeof(*events) + count * sizeof(events->cpus[0]));
	if (!events)
		return explain(-ENOMEM);
	events->program_fd = program_fd;
	events->epoll = epoll_create1(EPOLL_CLOEXEC);
	if (events->epoll < 0)
		err = -errno;
	for (; events->count < count && (!err || err == -ENODEV); events->count++) {
		events->cpus[events->count] = (struct cpu_event){
			.fd = -1,
			.witness = -1,
			.witness_leader = -1,
			.period = all_cpus || cpu_list_has(cpus, events->count) ? period : 0,
			.heard_at = clock_monotonic(),
		};
		err = event_open(events, events->count);
		opened += !err;
	}
	if (err && (err != -ENODEV || !opened)) {
		cpu_events_close(events);
		return explain(err);
	}
	*out = events;
	return 0;
}

void cpu_events_close(struct cpu_events *events)
{
	if (!events)
		return;
	for (int cpu = 0; cpu < events->count; cpu++)
		event_close(&events->cpus[cpu]);
	file_close(&events->epoll);
	free(events);
}

int cpu_events_fd(const struct cpu_events *events)
{
	return events->epoll;
}

/* Returns how many bytes there were. */
static size_t event_gather(struct cpu_event *event, struct sideband *sideband)
{
	const char *data = (const char *)event->buffer + getpagesize();
	uint64_t head = __atomic_load_n(&event->buffer->data_head, __ATOMIC_ACQUIRE);
	uint64_t first = event->buffer->data_tail, last_time = event->heard_at;
	_Alignas(8) char whole[MAX_RECORD];

	if (head == first)
		return 0;
	for (uint64_t tail = first; tail < head;) {
		size_t offset = tail % BUFFER_SIZE, to_end = BUFFER_SIZE - offset;
		const struct perf_event_header *record = (const void *)(data + offset);
		size_t size = record->size;

		if (size < sizeof(*record) || size > MAX_RECORD)
			break;
		if (size > to_end) {
			memcpy(whole, record, to_end);
			memcpy(whole + to_end, data, size - to_end);
			record = (const void *)whole;
		}
		last_time = sideband_add(sideband, record);
		tail += size;
	}
	__atomic_store_n(&event->buffer->data_tail, head, __ATOMIC_SEQ_CST);
	/* perf tells of a loss only with the next record that fits, which may be long in coming. */
	if (__atomic_load_n(&event->buffer->data_head, __ATOMIC_SEQ_CST) - first >
	    BUFFER_SIZE - MAX_RECORD)
		sideband_add_gap(sideband, last_time, clock_monotonic());
	return head - first;
}

double cpu_events_gather(struct cpu_events *events, struct sideband *sideband)
{
	size_t most = 0;

	for (int cpu = 0; cpu < events->count; cpu++) {
		size_t size =
			events->cpus[cpu].buffer ? event_gather(&events->cpus[cpu], sideband) : 0;

		most = MAX(most, size);
	}
	sideband_sort(sideband);
	return (double)most / BUFFER_SIZE;
}

void cpu_events_stop(struct cpu_events *events)
{
	for (int cpu = 0; cpu < events->count; cpu++)
		if (events->cpus[cpu].fd >= 0)
			ioctl(events->cpus[cpu].fd, PERF_EVENT_IOC_DISABLE, 0);
}

static int event_reopen(struct cpu_events *events, int cpu, struct sideband *sideband)
{
	struct cpu_event *event = &events->cpus[cpu];
	uint64_t now;
	int err;

	if (event->buffer)
		event_gather(event, sideband);
	event_close(event);
	err = event_open(events, cpu);
	if (err)
		return err;
	now = clock_monotonic();
	sideband_add_gap(sideband, event->heard_at, now);
	if (event->period)
		log_warning("CPU %d came online, and ran unsampled for up to %.1f s", cpu,
			    (double)(now - event->heard_at) / SECOND);
	return 0;
}

void cpu_events_follow_hotplug(struct cpu_events *events, struct sideband *sideband)
{
	uint64_t now = clock_monotonic();

	for (int cpu = 0; cpu < events->count; cpu++) {
		struct cpu_event *event = &events->cpus[cpu];
		int err = event_is_alive(event) ? 0 : event_reopen(events, cpu, sideband);

		if (!err || err == -ENODEV)
			event->heard_at = now;
	}
}
