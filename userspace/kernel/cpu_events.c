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
#include "kernel/preflight.h"

#define BUFFER_SIZE (128 * KIB)

/* No record is larger: the longest has a path of PATH_MAX. */
#define MAX_RECORD (5 * KIB)

/* Without a good cycle counter, perf's clock can stand still from one tick to the next. */
#define COARSEST_CLOCK_STEP (20 * MILLISECOND)

struct cpu_event {
	int fd; /* -1 while its CPU is offline */
	struct perf_event_mmap_page *buffer;
	uint64_t running; /* nanoseconds, at the last check */
	uint64_t heard_at; /* no record before this time is missing */
	bool in_doubt;
};

struct cpu_events {
	uint64_t period;
	int program_fd, epoll;
	uint64_t time;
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
	event->running = 0;
	file_close(&event->fd);
}

/* Gives -ENODEV for a CPU that is offline. */
static int event_open(struct cpu_events *events, int cpu)
{
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.type = PERF_TYPE_SOFTWARE,
		.config = events->period ? PERF_COUNT_SW_CPU_CLOCK : PERF_COUNT_SW_DUMMY,
		.sample_period = events->period,
		.sample_type = PERF_SAMPLE_TIME,
		.read_format = PERF_FORMAT_TOTAL_TIME_RUNNING,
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
	struct cpu_event *event = &events->cpus[cpu];
	struct epoll_event watch = { .events = EPOLLIN };
	void *buffer;
	int err;

	event->fd = (int)syscall(SYS_perf_event_open, &attr, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);
	if (event->fd < 0)
		return -errno;
	buffer = mmap(NULL, mapping_size(), PROT_READ | PROT_WRITE, MAP_SHARED, event->fd, 0);
	event->buffer = buffer == MAP_FAILED ? NULL : buffer;
	if (event->buffer && !epoll_ctl(events->epoll, EPOLL_CTL_ADD, event->fd, &watch) &&
	    (!events->period || !ioctl(event->fd, PERF_EVENT_IOC_SET_BPF, events->program_fd)) &&
	    !ioctl(event->fd, PERF_EVENT_IOC_ENABLE, 0))
		return 0;
	/* From mmap, EPERM is about locked memory and not about the right to profile. */
	err = !event->buffer && errno == EPERM ? -EAGAIN : -errno;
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

int cpu_events_open(uint64_t period, int program_fd, struct cpu_events **out)
{
	int count = libbpf_num_possible_cpus(), opened = 0, err = 0;
	struct cpu_events *events;

	if (count < 0)
		return log_error(count, "can't count the CPUs (%s): mount /sys", strerror(-count));
	events = calloc(1, sizeof(*events) + count * sizeof(events->cpus[0]));
	if (!events)
		return explain(-ENOMEM);
	events->period = period;
	events->program_fd = program_fd;
	events->epoll = epoll_create1(EPOLL_CLOEXEC);
	if (events->epoll < 0)
		err = -errno;
	for (; events->count < count && (!err || err == -ENODEV); events->count++) {
		events->cpus[events->count].heard_at = clock_monotonic();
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

uint64_t cpu_events_time(const struct cpu_events *events)
{
	return events->time;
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

/* Returns whether the event has run since the last call. */
static bool event_check(struct cpu_events *events, struct cpu_event *event)
{
	struct {
		uint64_t value, running;
	} reading;

	if (event->fd < 0 || read(event->fd, &reading, sizeof(reading)) != sizeof(reading) ||
	    reading.running == event->running)
		return false;
	events->time += reading.running - event->running;
	event->running = reading.running;
	return true;
}

void cpu_events_stop(struct cpu_events *events)
{
	for (int cpu = 0; cpu < events->count; cpu++) {
		if (events->cpus[cpu].fd >= 0)
			ioctl(events->cpus[cpu].fd, PERF_EVENT_IOC_DISABLE, 0);
		event_check(events, &events->cpus[cpu]);
	}
}

/* An event stops for good when its CPU goes offline, even for a moment. */
static bool event_seems_stopped(struct cpu_events *events, struct cpu_event *event, uint64_t now)
{
	uint64_t before = event->running;

	event_check(events, event);
	return event->fd >= 0 && event->running - before < (now - event->heard_at) / 100 * 99 &&
	       !event_check(events, event);
}

void cpu_events_follow_hotplug(struct cpu_events *events, struct sideband *sideband)
{
	uint64_t now = clock_monotonic();
	bool has_doubt = false;

	for (int cpu = 0; cpu < events->count; cpu++) {
		events->cpus[cpu].in_doubt = event_seems_stopped(events, &events->cpus[cpu], now);
		has_doubt |= events->cpus[cpu].in_doubt;
	}
	if (has_doubt)
		usleep(COARSEST_CLOCK_STEP / MICROSECOND);
	for (int cpu = 0; cpu < events->count; cpu++) {
		struct cpu_event *event = &events->cpus[cpu];
		bool ran = event->in_doubt ? event_check(events, event) : event->fd >= 0;

		if (!ran && event->buffer)
			event_gather(event, sideband);
		if (!ran)
			event_close(event);
		if (!ran && !event_open(events, cpu)) {
			sideband_add_gap(sideband, event->heard_at, clock_monotonic());
			if (events->period)
				log_warning(
					"CPU %d came online, and ran unsampled for up to %.1f s",
					cpu, (double)(now - event->heard_at) / SECOND);
		}
		event->heard_at = now;
	}
}
