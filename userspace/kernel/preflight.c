#include "kernel/preflight.h"

#include <errno.h>
#include <linux/capability.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/log.h"
#include "base/text.h"

/* Debian's and Ubuntu's kernels know levels from here up, which CAP_PERFMON does not pass. */
#define PARANOID_ADMIN_ONLY 3
#define SECURITY_CURE \
	"allow it in the seccomp filter or security policy, such as with docker run --privileged"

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

static PRINTF_LIKE(4) void conclude(struct finding *finding, enum verdict verdict, const char *cure,
				    const char *format, ...)
{
	va_list args;

	finding->verdict = verdict;
	(void)text_format(finding->cure, sizeof(finding->cure), "%s", cure);
	va_start(args, format);
	(void)vsnprintf(finding->text, sizeof(finding->text), format, args);
	va_end(args);
}

static void check_capabilities(const struct host_facts *facts, struct finding *finding)
{
	if (facts->in_user_namespace)
		conclude(finding, VERDICT_FAILURE,
			 "run cprof on the host, outside rootless containers",
			 "CAP_BPF and CAP_PERFMON do not count in this user namespace");
	else if (!may_sample(facts))
		conclude(finding, VERDICT_FAILURE, privilege_cure(facts),
			 "missing capabilities to profile (%s)", missing(facts, to_sample).text);
	else
		conclude(finding, VERDICT_OK, "", "may load BPF and open perf events");
}

static void check_proc(const struct host_facts *facts, struct finding *finding)
{
	if (!facts->has_proc)
		conclude(finding, VERDICT_FAILURE, "run 'mount -t proc proc /proc'",
			 "/proc is not mounted");
	else if (facts->proc_is_foreign)
		conclude(
			finding, VERDICT_FAILURE, "start cprof under 'unshare --mount-proc'",
			"/proc belongs to another PID namespace, so its pids mean other processes");
	else
		conclude(finding, VERDICT_OK, "", "belongs to this PID namespace");
}

static void check_btf(const struct host_facts *facts, struct finding *finding)
{
	if (facts->has_btf)
		conclude(finding, VERDICT_OK, "", "/sys/kernel/btf/vmlinux");
	else
		conclude(
			finding, VERDICT_FAILURE,
			facts->has_sysfs ?
				"boot a kernel built with CONFIG_DEBUG_INFO_BTF=y, or let the container see that file" :
				"run 'mount -t sysfs sysfs /sys'",
			"there is no BTF at /sys/kernel/btf/vmlinux");
}

static void check_lockdown(const struct host_facts *facts, struct finding *finding)
{
	if (facts->lockdown == LOCKDOWN_CONFIDENTIALITY)
		conclude(
			finding, VERDICT_FAILURE, "boot with lockdown=integrity",
			"kernel lockdown is at confidentiality, which forbids BPF to read the kernel");
	else if (facts->lockdown == LOCKDOWN_UNKNOWN)
		conclude(finding, VERDICT_OK, "", "none is shown in /sys/kernel/security");
	else
		conclude(finding, VERDICT_OK, "", "%s",
			 facts->lockdown == LOCKDOWN_NONE ? "none" :
							    "integrity, which allows cprof");
}

static void check_features(const struct host_facts *facts, struct finding *finding)
{
	if (facts->bpf_error == -ENOSYS)
		conclude(
			finding, VERDICT_FAILURE,
			"boot a kernel built with CONFIG_BPF_SYSCALL=y, or allow it in the seccomp filter",
			"there is no bpf system call");
	else if (facts->bpf_error == NOT_PROBED || !may_sample(facts))
		conclude(finding, VERDICT_UNKNOWN, "",
			 "probing Linux %s takes privileges; 6.1 and later have all that is needed",
			 facts->release);
	else if (facts->bpf_error == -EPERM || facts->bpf_error == -EACCES)
		conclude(finding, VERDICT_FAILURE, SECURITY_CURE,
			 "the bpf system call is refused in spite of the capabilities");
	else if (facts->bpf_error)
		conclude(finding, VERDICT_FAILURE, "raise the limits on memory and open files",
			 "can't make a BPF map (%s)", strerror(-facts->bpf_error));
	else if (facts->missing_feature)
		conclude(finding, VERDICT_FAILURE,
			 "boot a distribution's kernel of version 6.1 or later",
			 "Linux %s lacks %s", facts->release, facts->missing_feature);
	else
		conclude(finding, VERDICT_OK, "", "Linux %s has the BPF features that cprof needs",
			 facts->release);
}

static const char *errno_cure(int err)
{
	switch (err) {
	case -EACCES:
	case -EPERM:
		return SECURITY_CURE;
	case -EMFILE:
	case -ENFILE:
		return "allow more open files with 'ulimit -n'";
	case -ENOMEM:
		return "free some memory, or raise cprof's limit";
	default:
		return "boot a distribution's kernel of version 6.1 or later, with CONFIG_PERF_EVENTS=y";
	}
}

/* Only some kernels mind the level, so it is blamed only once an event has been refused. */
static void check_perf_events(const struct host_facts *facts, struct finding *finding)
{
	static const char cure[] =
		"run 'sudo sysctl kernel.perf_event_paranoid=2', or cprof with sudo";
	bool strict = facts->paranoid >= PARANOID_ADMIN_ONLY && !has(facts, CAP_SYS_ADMIN);
	int err = facts->perf_event_error;

	if (!err && facts->paranoid == SYSCTL_UNKNOWN)
		conclude(finding, VERDICT_OK, "", "can be opened");
	else if (!err)
		conclude(finding, VERDICT_OK, "", "can be opened, with perf_event_paranoid at %ld",
			 facts->paranoid);
	else if (strict && (err == -EACCES || err == -EPERM))
		conclude(finding, VERDICT_FAILURE, cure,
			 "perf_event_paranoid is %ld, at which this kernel asks for CAP_SYS_ADMIN",
			 facts->paranoid);
	else if (err == NOT_PROBED || !may_sample(facts))
		conclude(finding, VERDICT_UNKNOWN, "",
			 "opening one takes privileges; perf_event_paranoid does not hinder root");
	else
		conclude(finding, VERDICT_FAILURE, errno_cure(err), "perf_event_open fails (%s)",
			 strerror(-err));
}

static void check_rate(const struct host_facts *facts, struct finding *finding)
{
	if (facts->max_sample_rate == SYSCTL_UNKNOWN) {
		conclude(finding, VERDICT_UNKNOWN, "", "can't read perf_event_max_sample_rate");
	} else if (facts->frequency <= facts->max_sample_rate) {
		conclude(finding, VERDICT_OK, "", "up to %ld Hz", facts->max_sample_rate);
	} else {
		conclude(finding, VERDICT_FAILURE, "",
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
		conclude(finding, VERDICT_WARNING,
			 "run cprof on the host, without ProtectKernelTunables=",
			 "/proc/kallsyms is hidden, so kernel frames have no names");
	else if (facts->kptr_restrict >= 2)
		conclude(finding, VERDICT_WARNING, "run 'sudo sysctl kernel.kptr_restrict=1'",
			 "kptr_restrict is %ld, so kernel frames have no names",
			 facts->kptr_restrict);
	else if (!public && !has(facts, CAP_SYSLOG))
		conclude(
			finding, VERDICT_WARNING, privilege_cure(facts),
			"without CAP_SYSLOG, kernel frames have no names, whatever kptr_restrict is");
	else
		conclude(finding, VERDICT_OK, "", "kptr_restrict lets cprof read /proc/kallsyms");
}

static void check_file_access(const struct host_facts *facts, struct finding *finding)
{
	struct names names = missing(facts, to_read_files);

	if (names.text[0])
		conclude(finding, VERDICT_WARNING, privilege_cure(facts),
			 "without %s, deleted files and other users' programs may have no names",
			 names.text);
	else
		conclude(finding, VERDICT_OK, "", "may read the files of every process");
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
	{ "perf events", check_perf_events },
	{ "sample rate", check_rate },
	{ "kernel names", check_kernel_names },
	{ "file access", check_file_access },
};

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

	if (err == -ENOMEM)
		return log_error(
			err,
			"no memory for the BPF maps: lower --max-stacks, --buffer-size or --unwind-memory, or raise cprof's limit");
	preflight_facts_read(&facts, 0);
	preflight_facts_probe_bpf(&facts);
	if (log_first_failure(&facts))
		return err;
	if (err == -EMFILE || err == -ENFILE || err == -EPERM)
		return log_error(err, "can't load the BPF program (%s): %s", strerror(-err),
				 errno_cure(err));
	return log_error(
		err,
		"Linux %s refuses the BPF program (%s): try a distribution's kernel of version 6.1 or later, and report this with what 'cprof doctor' prints",
		facts.release, strerror(-err));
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
