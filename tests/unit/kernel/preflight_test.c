/* The verdicts on hosts that no test machine is. */
#include <criterion/criterion.h>
#include <errno.h>
#include <linux/capability.h>
#include <string.h>

#include "kernel/preflight.h"

#define BIT(capability) (1ULL << (capability))

static struct host_facts facts = { .frequency = 99,
				   .release = "5.10.0",
				   .capabilities = UINT64_MAX,
				   .has_proc = true,
				   .has_sysfs = true,
				   .has_btf = true,
				   .has_kallsyms = true,
				   .paranoid = 3,
				   .kptr_restrict = 1,
				   .max_sample_rate = 1000,
				   .lockdown = LOCKDOWN_INTEGRITY };

/* The first finding with this verdict. */
static bool find(enum verdict verdict, struct finding *finding)
{
	for (size_t i = 0; preflight_judge(i, &facts, finding); i++)
		if (finding->verdict == verdict)
			return true;
	return false;
}

static void expect(enum verdict verdict, const char *cause, const char *cure)
{
	struct finding finding;

	cr_assert(find(verdict, &finding), "%s", cause);
	cr_expect(strstr(finding.text, cause), "%s", finding.text);
	cr_expect(strstr(finding.cure, cure), "%s", finding.cure);
}

Test(preflight, root_on_a_stock_debian_with_secure_boot_has_nothing_to_cure)
{
	struct finding finding;

	cr_expect(!find(VERDICT_FAILURE, &finding) && !find(VERDICT_WARNING, &finding));
}

Test(preflight, only_the_capabilities_that_are_missing_are_named)
{
	struct finding finding;

	facts.capabilities = BIT(CAP_BPF);
	expect(VERDICT_FAILURE, "(CAP_PERFMON)", "sudo");
	facts.capabilities = BIT(CAP_SYS_ADMIN) | BIT(CAP_SYSLOG) | BIT(CAP_DAC_READ_SEARCH);
	cr_expect(!find(VERDICT_FAILURE, &finding));
	expect(VERDICT_WARNING, "without CAP_SYS_PTRACE, deleted", "sudo");
}

Test(preflight, paranoia_is_blamed_only_for_an_event_that_was_refused)
{
	struct finding finding;

	facts.capabilities = ~BIT(CAP_SYS_ADMIN);
	facts.perf_event_error = NOT_PROBED;
	cr_expect(!find(VERDICT_FAILURE, &finding));
	facts.perf_event_error = -EACCES;
	expect(VERDICT_FAILURE, "perf_event_paranoid is 3", "sysctl kernel.perf_event_paranoid=2");
	facts.paranoid = 2;
	expect(VERDICT_FAILURE, "perf_event_open", "seccomp");
}

Test(preflight, an_old_kernel_is_told_from_a_filter_of_system_calls)
{
	facts.missing_feature = "bpf_loop";
	expect(VERDICT_FAILURE, "Linux 5.10.0 lacks bpf_loop", "6.1");
	facts.bpf_error = -EPERM;
	expect(VERDICT_FAILURE, "refused", "seccomp");
	facts.bpf_error = -ENOSYS;
	expect(VERDICT_FAILURE, "no bpf system call", "CONFIG_BPF_SYSCALL");
}

Test(preflight, the_floor_is_one_of_features_and_not_of_versions)
{
	struct finding finding;

	strcpy(facts.release, "5.14.0-427.el9");
	cr_expect(!find(VERDICT_FAILURE, &finding));
	facts.missing_feature = "bpf_loop";
	expect(VERDICT_FAILURE, "lacks bpf_loop", "BPF features of Linux 6.1");
}

Test(preflight, programs_that_do_not_load_count_though_every_probe_passed)
{
	struct finding finding;

	facts.load_errors[2] = -E2BIG;
	cr_expect(!find(VERDICT_FAILURE, &finding));
	expect(VERDICT_WARNING, "in mode lock: Linux 5.10.0 refuses", "CPROF_DEBUG_BPF");
	facts.load_errors[0] = -EINVAL;
	expect(VERDICT_FAILURE, "in mode cpu: Linux 5.10.0 refuses", "CPROF_DEBUG_BPF");
}

Test(preflight, isolated_cpus_are_a_warning_only_where_they_are_profiled)
{
	struct finding finding;

	cpu_list_parse("4-5", &facts.isolated);
	cpu_list_parse("5-6", &facts.tickless);
	cpu_list_parse("0-7", &facts.cpus);
	expect(VERDICT_WARNING, "CPU 4-6, which is set apart by isolcpus and nohz_full",
	       "--cpus 0-3,7 ");
	cpu_list_parse("6", &facts.cpus);
	expect(VERDICT_WARNING, "CPU 6, which is set apart by nohz_full", "leave it out");
	cpu_list_parse("0-3,7", &facts.cpus);
	cr_expect(!find(VERDICT_WARNING, &finding));
}

Test(preflight, lockdown_at_confidentiality_prevents_profiling)
{
	facts.lockdown = LOCKDOWN_CONFIDENTIALITY;
	expect(VERDICT_FAILURE, "confidentiality", "lockdown=integrity");
}

Test(preflight, the_rate_may_reach_the_limit_but_not_pass_it)
{
	struct finding finding;

	facts.frequency = 1000;
	cr_expect(!find(VERDICT_FAILURE, &finding));
	facts.frequency = 1001;
	expect(VERDICT_FAILURE, "limit of 1000 Hz", "perf_event_max_sample_rate=1001");
}

Test(preflight, hidden_kernel_addresses_are_a_warning)
{
	facts.capabilities = ~BIT(CAP_SYSLOG);
	expect(VERDICT_WARNING, "CAP_SYSLOG", "sudo");
	facts.kptr_restrict = 2;
	expect(VERDICT_WARNING, "kptr_restrict is 2", "kernel.kptr_restrict=1");
}
