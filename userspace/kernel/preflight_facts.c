#include "kernel/preflight_facts.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <linux/capability.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/file.h"
#include "base/shortage.h"
#include "base/text.h"

/* What a run needs in order to start, and to read a file while it looks for an interpreter. */
#define RUN_DESCRIPTORS 46
#define DESCRIPTORS_PER_CPU 3

#define MAX_FILE_SIZE MIB
#define FIRST_PID_NAMESPACE_INODE 0xeffffffcU
#define FIRST_USER_NAMESPACE_INODE 0xeffffffdU

static long read_sysctl(const char *path)
{
	struct buffer text = {};
	long value = SYSCTL_UNKNOWN;

	if (!file_read(path, MAX_FILE_SIZE, &text) && text.size)
		value = strtol(text.data, NULL, 10);
	buffer_free(&text);
	return value;
}

long preflight_facts_max_sample_rate(void)
{
	return read_sysctl("/proc/sys/kernel/perf_event_max_sample_rate");
}

uint32_t preflight_facts_pid_namespace(void)
{
	struct stat namespace;

	/* A kernel that is built without PID namespaces has no such file. */
	if (stat("/proc/self/ns/pid", &namespace) || namespace.st_ino == FIRST_PID_NAMESPACE_INODE)
		return 0;
	return namespace.st_ino;
}

/* For no CPUs, the file may be missing, be empty, or hold "(null)". */
static struct cpu_list read_cpus(const char *path)
{
	struct buffer text = {};
	struct cpu_list list;

	if (file_read(path, MAX_FILE_SIZE, &text) || cpu_list_parse(text.data, &list))
		list = (struct cpu_list){};
	buffer_free(&text);
	return list;
}

static uint64_t read_capabilities(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct data[_LINUX_CAPABILITY_U32S_3] = {};

	if (syscall(SYS_capget, &header, data))
		return 0;
	return data[0].effective | (uint64_t)data[1].effective << 32;
}

/* The /proc of an outer namespace lists several pids for us, and that of any other lacks us. */
static bool proc_is_foreign(void)
{
	static const char key[] = "\nNSpid:\t";
	struct buffer text = {};
	bool foreign = file_read("/proc/self/status", MAX_FILE_SIZE, &text) == -ENOENT;
	const char *pids = text.size ? strstr(text.data, key) : NULL;

	if (pids) {
		pids += strlen(key);
		foreign = pids[strcspn(pids, "\t\n")] == '\t';
	}
	buffer_free(&text);
	return foreign;
}

static enum lockdown read_lockdown(void)
{
	static const char *const levels[] = {
		[LOCKDOWN_NONE] = "[none]",
		[LOCKDOWN_INTEGRITY] = "[integrity]",
		[LOCKDOWN_CONFIDENTIALITY] = "[confidentiality]",
	};
	enum lockdown level = LOCKDOWN_CONFIDENTIALITY;
	struct buffer text = {};

	if (file_read("/sys/kernel/security/lockdown", MAX_FILE_SIZE, &text))
		level = LOCKDOWN_UNKNOWN;
	while (level != LOCKDOWN_UNKNOWN && !strstr(text.data, levels[level]))
		level--;
	buffer_free(&text);
	return level;
}

/* Containers hide a file by mounting /dev/null on it. */
static bool is_readable_file(const char *path)
{
	struct stat status;

	return !stat(path, &status) && S_ISREG(status.st_mode) && !eaccess(path, R_OK);
}

void preflight_facts_read(struct host_facts *facts, uint32_t frequency)
{
	struct utsname system;
	struct stat user_namespace;

	*facts = (struct host_facts){
		.frequency = frequency,
		.capabilities = read_capabilities(),
		.is_root = !geteuid(),
		.in_user_namespace = !stat("/proc/self/ns/user", &user_namespace) &&
				     user_namespace.st_ino != FIRST_USER_NAMESPACE_INODE,
		.in_pid_namespace = preflight_facts_pid_namespace(),
		.has_proc = !access("/proc/thread-self", F_OK) || !access("/proc/version", F_OK),
		.proc_is_foreign = proc_is_foreign(),
		.has_sysfs = !access("/sys/kernel", F_OK),
		.has_btf = is_readable_file("/sys/kernel/btf/vmlinux"),
		.has_kallsyms = is_readable_file("/proc/kallsyms"),
		.paranoid = read_sysctl("/proc/sys/kernel/perf_event_paranoid"),
		.kptr_restrict = read_sysctl("/proc/sys/kernel/kptr_restrict"),
		.max_sample_rate = preflight_facts_max_sample_rate(),
		.lockdown = read_lockdown(),
		.cpus = read_cpus("/sys/devices/system/cpu/online"),
		.isolated = read_cpus("/sys/devices/system/cpu/isolated"),
		.tickless = read_cpus("/sys/devices/system/cpu/nohz_full"),
		.bpf_error = NOT_PROBED,
		.perf_event_error = NOT_PROBED,
		.load_errors = { [0 ... PROFILE_MODE_COUNT - 1] = NOT_PROBED },
	};
	if (!uname(&system))
		(void)text_format(facts->release, sizeof(facts->release), "%s", system.release);
}

static int has_program(int type)
{
	return libbpf_probe_bpf_prog_type(type, NULL);
}

static int has_map(int type)
{
	return libbpf_probe_bpf_map_type(type, NULL);
}

static int has_helper(int id)
{
	return libbpf_probe_bpf_helper(BPF_PROG_TYPE_PERF_EVENT, id, NULL);
}

static const struct feature {
	const char *name;
	int (*probe)(int id);
	int id;
} features[] = {
	{ "BPF on perf events (CONFIG_BPF_EVENTS)", has_program, BPF_PROG_TYPE_PERF_EVENT },
	{ "BPF maps of maps", has_map, BPF_MAP_TYPE_ARRAY_OF_MAPS },
	{ "BPF ring buffers", has_map, BPF_MAP_TYPE_RINGBUF },
	{ "bpf_get_current_task_btf", has_helper, BPF_FUNC_get_current_task_btf },
	{ "bpf_task_pt_regs", has_helper, BPF_FUNC_task_pt_regs },
	{ "bpf_loop", has_helper, BPF_FUNC_loop },
};

void preflight_facts_probe_bpf(struct host_facts *facts)
{
	/* libbpf's probes take a refusal for a missing feature, so rule that out first. */
	int fd = bpf_map_create(BPF_MAP_TYPE_ARRAY, NULL, sizeof(int), sizeof(int), 1, NULL);

	facts->bpf_error = MIN(fd, 0);
	file_close(&fd);
	for (size_t i = 0; i < ARRAY_SIZE(features) && !facts->bpf_error; i++) {
		errno = 0;
		if (features[i].probe(features[i].id))
			continue;
		if (shortage_cure(-errno, NULL))
			facts->bpf_error = -errno;
		else
			facts->missing_feature = features[i].name;
		return;
	}
	/* It is older than those above, so only lockdown takes it away. securityfs may not tell. */
	if (!facts->bpf_error && !has_helper(BPF_FUNC_probe_read_kernel))
		facts->lockdown = LOCKDOWN_CONFIDENTIALITY;
}

void preflight_facts_probe_perf_event(struct host_facts *facts)
{
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.disabled = 1,
	};
	struct rlimit limit;
	int cpu = sched_getcpu();
	int fd =
		(int)syscall(SYS_perf_event_open, &attr, -1, MAX(cpu, 0), -1, PERF_FLAG_FD_CLOEXEC);

	facts->perf_event_error = fd < 0 ? -errno : 0;
	file_close(&fd);
	if (!facts->perf_event_error && !getrlimit(RLIMIT_NOFILE, &limit) &&
	    limit.rlim_max < RUN_DESCRIPTORS + (rlim_t)DESCRIPTORS_PER_CPU * get_nprocs())
		facts->perf_event_error = -EMFILE;
}
