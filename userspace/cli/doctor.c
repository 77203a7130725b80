/* cprof doctor: what would spoil a profile, and the cure. */
#include <errno.h>
#include <signal.h>

#include "base/log.h"
#include "cli/commands.h"
#include "cli/doctor_process.h"
#include "cli/pid_list.h"
#include "kernel/sampler.h"
#include "proc/proc_file.h"

static const struct option_spec options[] = {
	{ "pid", 'p', OPTION_CUSTOM, 0, "PID[,PID...]", .parse = pid_list_parse,
	  .help = "Also list the files that this process runs, with their sources of names and of unwind rows, and what its runtime needs." },
	{},
};

static const struct option_section sections[] = { { "Options", options, 0 }, {} };

const struct option_command doctor_command = {
	.program = "cprof",
	.verb = "doctor",
	.usage = "cprof doctor [--pid PID]",
	.summary = "Say what would spoil a profile, and the cure.",
	.description = "It judges the privileges that it runs with, and needs none itself.\n"
		       "Exit status: 0 if profiling can work, 1 if it can't, 2 wrong usage.",
	.examples = "sudo cprof doctor\n"
		    "sudo cprof doctor --pid \"$(pidof java)\"",
	.sections = sections,
};

static int check_pid(pid_t pid)
{
	pid_t process = proc_file_pid_of(pid);

	if (process < 0)
		return log_error(process,
				 "there is no process %d: look its pid up with ps or pidof", pid);
	if (process != pid)
		return log_error(-EINVAL, "%d is a thread of process %d: give --pid %d", pid,
				 process, process);
	return 0;
}

static void examine_host(struct doctor_sheet *sheet)
{
	struct host_facts facts;
	struct finding finding;

	preflight_facts_read(&facts, DEFAULT_FREQUENCY);
	preflight_facts_probe_bpf(&facts);
	if (preflight_may_load(&facts))
		sampler_probe(&facts);
	preflight_facts_probe_perf_event(&facts);
	for (size_t i = 0; preflight_judge(i, &facts, &finding); i++)
		doctor_sheet_finding(sheet, finding.verdict, finding.subject, finding.cure, "%s",
				     finding.text);
}

static const char *conclusion(const struct doctor_sheet *sheet)
{
	if (sheet->verdicts[VERDICT_FAILURE])
		return "Profiling can't work until what FAILED is cured.";
	if (sheet->verdicts[VERDICT_WARNING])
		return "Profiling works. Cure the warnings for better names and stacks.";
	return "Profiling works.";
}

static int doctor(struct pid_list *list)
{
	struct doctor_sheet sheet = {};
	int err = 0, write_err;

	array_for_each(pid, &list->pids)
		if (check_pid(*pid))
			return EXIT_FAILURE;
	(void)signal(SIGPIPE, SIG_IGN);
	examine_host(&sheet);
	for (size_t i = 0; i < list->pids.count && !err; i++)
		err = doctor_process_examine(&sheet, list->pids.items[i]);
	if (!err)
		buffer_printf(&sheet.text, "\n%s\n", conclusion(&sheet));
	write_err = doctor_sheet_flush(&sheet);
	if (err || (write_err && write_err != -EPIPE))
		return EXIT_FAILURE;
	return sheet.verdicts[VERDICT_FAILURE] ? EXIT_FAILURE : EXIT_SUCCESS;
}

int doctor_run(const struct option_command *command, int argc, char **argv)
{
	struct pid_list list = {};
	struct option_result given;
	int status = option_parse(command, argc, argv, &list, &given);

	if (status == OPTION_CONTINUE)
		status = doctor(&list);
	array_free(&list.pids);
	option_result_free(&given);
	return status;
}
