#include "kernel/preflight_reach.h"

#include <errno.h>

#include "base/log.h"
#include "base/text.h"

void preflight_reach_processes(const struct host_facts *facts, struct finding *finding)
{
	if (facts->in_pid_namespace)
		finding_set(
			finding, VERDICT_WARNING,
			"to see them all, run cprof in the host's, such as with docker run --pid=host",
			"cprof is in a PID namespace, as in a container or on WSL2, which hides kernel threads, idle CPUs and the processes outside it");
	else
		finding_set(finding, VERDICT_OK, "", "all of the host's can be seen");
}

void preflight_reach_cpus(const struct host_facts *facts, struct finding *finding)
{
	struct cpu_list disturbed = {}, others = {};
	bool isolated = false, tickless = false;

	for (int cpu = 0; cpu < MAX_CPUS; cpu++) {
		bool is_isolated = cpu_list_has(&facts->isolated, cpu);
		bool is_tickless = cpu_list_has(&facts->tickless, cpu);

		if (!cpu_list_has(&facts->cpus, cpu))
			continue;
		cpu_list_add(is_isolated || is_tickless ? &disturbed : &others, cpu);
		isolated |= is_isolated;
		tickless |= is_tickless;
	}
	if (!isolated && !tickless) {
		finding_set(finding, VERDICT_OK, "", "none is set apart by isolcpus or nohz_full");
		return;
	}
	finding_set(finding, VERDICT_WARNING,
		    "leave it out of --cpus, unless that is what you want",
		    "profiling delays the work on CPU %s, which is set apart by %s%s%s",
		    cpu_list_spell(&disturbed).text, isolated ? "isolcpus" : "",
		    isolated && tickless ? " and " : "", tickless ? "nohz_full" : "");
	if (cpu_list_count(&others))
		(void)text_format(finding->cure, sizeof(finding->cure),
				  "give --cpus %s to leave it alone", cpu_list_spell(&others).text);
}

/* Narrows the online CPUs in `facts` to those that are wanted. */
static int choose_cpus(struct host_facts *facts, const struct cpu_list *wanted)
{
	struct cpu_list online = facts->cpus, absent = {};

	if (!cpu_list_count(wanted) || !cpu_list_count(&online))
		return 0;
	facts->cpus = (struct cpu_list){};
	for (int cpu = 0; cpu < MAX_CPUS; cpu++)
		if (cpu_list_has(wanted, cpu))
			cpu_list_add(cpu_list_has(&online, cpu) ? &facts->cpus : &absent, cpu);
	if (!cpu_list_count(&facts->cpus))
		return log_error(-ENODEV, "no CPU of --cpus %s is online: choose among %s",
				 cpu_list_spell(wanted).text, cpu_list_spell(&online).text);
	if (cpu_list_count(&absent))
		log_warning("CPU %s of --cpus is not online, and is profiled only if it comes",
			    cpu_list_spell(&absent).text);
	return 0;
}

static void warn_of(const struct finding *finding)
{
	if (finding->verdict == VERDICT_WARNING)
		log_warning("%s: %s", finding->text, finding->cure);
}

int preflight_reach_check(const struct cpu_list *cpus, bool for_any_process)
{
	struct host_facts facts;
	struct finding finding;
	int err;

	preflight_facts_read(&facts, 0);
	err = choose_cpus(&facts, cpus);
	if (err)
		return err;
	preflight_reach_cpus(&facts, &finding);
	warn_of(&finding);
	preflight_reach_processes(&facts, &finding);
	if (for_any_process)
		warn_of(&finding);
	return 0;
}
