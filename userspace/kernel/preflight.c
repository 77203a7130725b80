#include "kernel/preflight.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <linux/capability.h>
#include <string.h>

#include "base/log.h"
#include "base/shortage.h"
#include "base/text.h"
#include "kernel/preflight_reach.h"

/* Debian's and Ubuntu's kernels know levels from here up, which CAP_PERFMON does not pass. */
#define PARANOID_ADMIN_ONLY 3
#define SECURITY_CURE \
	"allow it in the seccomp filter or security policy, such as with docker run --privileged"
#define KERNEL_CURE \
	"boot a distribution's kernel with the BPF features of Linux 6.1, which some have under an older number"

struct capability {
	const char *name; /* NULL ends a list */
	int number;
	bool comes_with_admin;
};

static const struct capability to_sample[] = {
	{ "CAP_BPF", CAP_BPF, true },
	{ "CAP_PERFMON", CAP_PERFMON, true },
	{},
};
static const struct capability to_read_files[] = {
	{ "CAP_SYS_PTRACE", CAP_SYS_PTRACE, false },
	{ "CAP_DAC_READ_SEARCH", CAP_DAC_READ_SEARCH, false },
	{ "CAP_CHECKPOINT_RESTORE", CAP_CHECKPOINT_RESTORE, true },
	{},
};

static bool has(const struct host_facts *facts, int capability)
{
	/* Either of these two lets a process read any file. */
	if (capability == CAP_DAC_READ_SEARCH && facts->capabilities >> CAP_DAC_OVERRIDE & 1)
		return true;
	return facts->capabilities >> capability & 1;
}

struct names {
	char text[96];
};

static struct names missing(const struct host_facts *facts, const struct capability *wanted)
{
	struct names names = {};

	for (; wanted->name; wanted++) {
		size_t used = strlen(names.text);

		if (!has(facts, wanted->number) &&
		    !(wanted->comes_with_admin && has(facts, CAP_SYS_ADMIN)))
			(void)text_format(names.text + used, sizeof(names.text) - used, "%s%s",
					  used ? ", " : "", wanted->name);
	}
	return names;
}

/* Without the right to sample, the kernel's answer to a probe says nothing about the kernel. */
static bool may_sample(const struct host_facts *facts)
{
	return !facts->in_user_namespace && !missing(facts, to_sample).text[0];
}

static const char *privilege_cure(const struct host_facts *facts)
{
	return facts->is_root ?
		       "grant what is missing, such as with docker run --cap-add or a unit's CapabilityBoundingSet=" :
		       "run cprof with sudo";
}

static void check_capabilities(const struct host_facts *facts, struct finding *finding)
{
	if (facts->in_user_namespace)
		finding_set(finding, VERDICT_FAILURE,
			    "run cprof on the host, outside rootless containers",
			    "CAP_BPF and CAP_PERFMON do not count in this user namespace");
	else if (!may_sample(facts))
		finding_set(finding, VERDICT_FAILURE, privilege_cure(facts),
			    "missing capabilities to profile (%s)", missing(facts, to_sample).text);
	else
		finding_set(finding, VERDICT_OK, "", "may load BPF and open perf events");
}

static void check_proc(const struct host_facts *facts, struct finding *finding)
{
	if (!facts->has_proc)
		finding_set(finding, VERDICT_FAILURE, "run 'mount -t proc proc /proc'",
			    "/proc is not mounted");
	else if (facts->proc_is_foreign)
		finding_set(
			finding, VERDICT_FAILURE, "start cprof under 'unshare --mount-proc'",
			"/proc belongs to another PID namespace, so its pids mean other processes");
	else
		finding_set(finding, VERDICT_OK, "", "belongs to this PID namespace");
}

static void check_btf(const struct host_facts *facts, struct finding *finding)
{
	if (facts->has_btf)
		finding_set(finding, VERDICT_OK, "", "/sys/kernel/btf/vmlinux");
	else
		finding_set(
			finding, VERDICT_FAILURE,
			facts->has_sysfs ?
				"boot a kernel built with CONFIG_DEBUG_INFO_BTF=y, or let the container see that file" :
				"run 'mount -t sysfs sysfs /sys'",
			"there is no BTF at /sys/kernel/btf/vmlinux");
}

static void check_lockdown(const struct host_facts *facts, struct finding *finding)
{
	if (facts->lockdown == LOCKDOWN_CONFIDENTIALITY)
		finding_set(
			finding, VERDICT_FAILURE, "boot with lockdown=integrity",
			"kernel lockdown is at confidentiality, which forbids BPF to read the kernel");
	else if (facts->lockdown == LOCKDOWN_UNKNOWN)
		finding_set(finding, VERDICT_OK, "", "none is shown in /sys/kernel/security");
	else
		finding_set(finding, VERDICT_OK, "", "%s",
			    facts->lockdown == LOCKDOWN_NONE ? "none" :
							       "integrity, which allows cprof");
}

static void check_features(const struct host_facts *facts, struct finding *finding)
{
	if (facts->bpf_error == -ENOSYS)
		finding_set(
			finding, VERDICT_FAILURE,
			"boot a kernel built with CONFIG_BPF_SYSCALL=y, or allow it in the seccomp filter",
			"there is no bpf system call");
	else if (facts->bpf_error == NOT_PROBED || !may_sample(facts))
		finding_set(
			finding, VERDICT_UNKNOWN, "",
			"probing Linux %s takes privileges; it needs the BPF features of 6.1, whatever its number",
			facts->release);
	else if (facts->bpf_error == -EPERM || facts->bpf_error == -EACCES)
		finding_set(finding, VERDICT_FAILURE, SECURITY_CURE,
			    "the bpf system call is refused in spite of the capabilities");
	else if (facts->bpf_error)
		finding_set(finding, VERDICT_FAILURE, shortage_cure(facts->bpf_error, KERNEL_CURE),
			    "can't make a BPF map (%s)", strerror(-facts->bpf_error));
	else if (facts->missing_feature)
		finding_set(finding, VERDICT_FAILURE, KERNEL_CURE, "Linux %s lacks %s",
			    facts->release, facts->missing_feature);
	else
		finding_set(finding, VERDICT_OK, "",
			    "Linux %s has the BPF features that cprof needs", facts->release);
}

static void judge_load(const struct host_facts *facts, int err, struct finding *finding)
{
	const char *cure = shortage_cure(err, err == -EPERM ? SECURITY_CURE : NULL);

	if (cure)
		finding_set(finding, VERDICT_FAILURE, cure, "can't load the BPF program (%s)",
			    strerror(-err));
	else if (err == -ESRCH || err == -LIBBPF_ERRNO__FORMAT) /* by the version of libbpf */
		finding_set(finding, VERDICT_FAILURE,
			    "mount nothing over that file, or build cprof with a newer libbpf",
			    "can't make sense of the BTF at /sys/kernel/btf/vmlinux");
	else
		finding_set(finding, VERDICT_FAILURE,
			    KERNEL_CURE
			    "; if this is one, report what 'CPROF_DEBUG_BPF=1 cprof doctor' prints",
			    "Linux %s refuses the BPF program (%s)", facts->release,
			    strerror(-err));
}

static void check_programs(const struct host_facts *facts, struct finding *finding)
{
	struct finding refusal;
	int mode = 0;

	while (mode < PROFILE_MODE_COUNT && !facts->load_errors[mode])
		mode++;
	if (mode == PROFILE_MODE_COUNT) {
		finding_set(finding, VERDICT_OK, "",
			    "those of the modes cpu, offcpu and lock load");
	} else if (facts->load_errors[mode] == NOT_PROBED) {
		finding_set(finding, VERDICT_UNKNOWN, "",
			    "can't be tried until the above is cured");
	} else {
		judge_load(facts, facts->load_errors[mode], &refusal);
		finding_set(finding, mode ? VERDICT_WARNING : VERDICT_FAILURE, refusal.cure,
			    "in mode %s: %s", mode_specs[mode].name, refusal.text);
	}
}

static const char *perf_event_cure(int err)
{
	if (err == -EACCES || err == -EPERM)
		return SECURITY_CURE;
	return shortage_cure(err, "boot a kernel built with CONFIG_PERF_EVENTS=y");
}

/* Only some kernels mind the level, so it is blamed only once an event has been refused. */
static void check_perf_events(const struct host_facts *facts, struct finding *finding)
{
	static const char cure[] =
		"run 'sudo sysctl kernel.perf_event_paranoid=2', or cprof with sudo";
	bool strict = facts->paranoid >= PARANOID_ADMIN_ONLY && !has(facts, CAP_SYS_ADMIN);
	int err = facts->perf_event_error;

	if (!err && facts->paranoid == SYSCTL_UNKNOWN)
		finding_set(finding, VERDICT_OK, "", "can be opened");
	else if (!err)
		finding_set(finding, VERDICT_OK, "",
			    "can be opened, with perf_event_paranoid at %ld", facts->paranoid);
	else if (strict && (err == -EACCES || err == -EPERM))
		finding_set(
			finding, VERDICT_FAILURE, cure,
			"perf_event_paranoid is %ld, at which this kernel asks for CAP_SYS_ADMIN",
			facts->paranoid);
	else if (err == NOT_PROBED || !may_sample(facts))
		finding_set(
			finding, VERDICT_UNKNOWN, "",
			"opening one takes privileges; perf_event_paranoid does not hinder root");
	else
		finding_set(finding, VERDICT_FAILURE, perf_event_cure(err),
			    "perf_event_open fails (%s)", strerror(-err));
}

static void check_rate(const struct host_facts *facts, struct finding *finding)
{
	if (facts->max_sample_rate == SYSCTL_UNKNOWN) {
		finding_set(finding, VERDICT_UNKNOWN, "", "can't read perf_event_max_sample_rate");
	} else if (facts->frequency <= facts->max_sample_rate) {
		finding_set(finding, VERDICT_OK, "", "up to %ld Hz", facts->max_sample_rate);
	} else {
		finding_set(finding, VERDICT_FAILURE, "",
			    "%u Hz is above the kernel's limit of %ld Hz", facts->frequency,
			    facts->max_sample_rate);
		(void)text_format(
			finding->cure, sizeof(finding->cure),
			"give a lower -F, or run 'sudo sysctl kernel.perf_event_max_sample_rate=%u'",
			facts->frequency);
	}
}

static void check_kernel_names(const struct host_facts *facts, struct finding *finding)
{
	bool public = facts->kptr_restrict == 0 && facts->paranoid <= 1;

	if (!facts->has_kallsyms)
		finding_set(finding, VERDICT_WARNING,
			    "run cprof on the host, without ProtectKernelTunables=",
			    "/proc/kallsyms is hidden, so kernel frames have no names");
	else if (facts->kptr_restrict >= 2)
		finding_set(finding, VERDICT_WARNING, "run 'sudo sysctl kernel.kptr_restrict=1'",
			    "kptr_restrict is %ld, so kernel frames have no names",
			    facts->kptr_restrict);
	else if (!public && !has(facts, CAP_SYSLOG))
		finding_set(
			finding, VERDICT_WARNING, privilege_cure(facts),
			"without CAP_SYSLOG, kernel frames have no names, whatever kptr_restrict is");
	else
		finding_set(finding, VERDICT_OK, "",
			    "kptr_restrict lets cprof read /proc/kallsyms");
}

static void check_file_access(const struct host_facts *facts, struct finding *finding)
{
	struct names names = missing(facts, to_read_files);

	if (names.text[0])
		finding_set(finding, VERDICT_WARNING, privilege_cure(facts),
			    "without %s, deleted files and other users' programs may have no names",
			    names.text);
	else
		finding_set(finding, VERDICT_OK, "", "may read the files of every process");
}

static const struct check {
	const char *subject;
	void (*run)(const struct host_facts *facts, struct finding *finding);
} checks[] = {
	{ "capabilities", check_capabilities },
	{ "/proc", check_proc },
	{ "BTF", check_btf },
	{ "lockdown", check_lockdown },
	{ "kernel", check_features },
	{ "programs", check_programs },
	{ "perf events", check_perf_events },
	{ "sample rate", check_rate },
	{ "kernel names", check_kernel_names },
	{ "file access", check_file_access },
	{ "processes", preflight_reach_processes },
	{ "CPUs", preflight_reach_cpus },
};

bool preflight_may_load(const struct host_facts *facts)
{
	return may_sample(facts) && facts->has_btf && !facts->bpf_error &&
	       facts->lockdown != LOCKDOWN_CONFIDENTIALITY;
}

bool preflight_judge(size_t index, const struct host_facts *facts, struct finding *finding)
{
	if (index >= ARRAY_SIZE(checks))
		return false;
	finding->subject = checks[index].subject;
	checks[index].run(facts, finding);
	return true;
}

static bool log_first_failure(const struct host_facts *facts)
{
	struct finding finding;

	for (size_t i = 0; preflight_judge(i, facts, &finding); i++)
		if (finding.verdict == VERDICT_FAILURE)
			return log_error(true, "%s: %s", finding.text, finding.cure);
	return false;
}

int preflight_check(uint32_t frequency)
{
	struct host_facts facts;
	struct finding finding;

	preflight_facts_read(&facts, frequency);
	if (log_first_failure(&facts))
		return -EPERM;
	check_file_access(&facts, &finding);
	if (finding.verdict == VERDICT_WARNING)
		log_warning("%s: %s", finding.text, finding.cure);
	return 0;
}

int preflight_explain_load(int err)
{
	struct host_facts facts;
	struct finding finding;

	if (err == -ENOMEM)
		return log_error(
			err,
			"no memory for the BPF program and its maps: %s, or lower --max-stacks, --buffer-size or --unwind-memory",
			shortage_cure(err, NULL));
	preflight_facts_read(&facts, 0);
	if (!shortage_cure(err, NULL)) {
		preflight_facts_probe_bpf(&facts);
		if (log_first_failure(&facts))
			return err;
	}
	judge_load(&facts, err, &finding);
	return log_error(err, "%s: %s", finding.text, finding.cure);
}

int preflight_explain_perf_event(int err)
{
	struct host_facts facts;
	struct finding finding;

	preflight_facts_read(&facts, 0);
	facts.perf_event_error = err;
	check_perf_events(&facts, &finding);
	return log_error(err, "%s: %s", finding.text,
			 finding.cure[0] ? finding.cure : privilege_cure(&facts));
}
