#include "resolve/runtime/runtime.h"

#include <fnmatch.h>
#include <limits.h>
#include <string.h>

#include "base/macros.h"
#include "base/text.h"
#include "proc/proc_file.h"

#define DELETED " (deleted)"
#define MAX_PATTERNS 6
#define MAX_ARGUMENTS_SIZE (4 * MIB)
#define GVISOR_ADVICE "gVisor hides the programs that it runs, so profile this one outside it"

static const struct {
	const char *files[MAX_PATTERNS]; /* patterns of base names */
	struct runtime runtime;
} runtimes[] = {
	{ { "libjvm.so" },
	  { .name = "the JVM",
	    .map_advice = "run `jcmd PID Compiler.perfmap` before the profile ends, or start it "
			  "with -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit",
	    .stack_advice = "start it with -XX:+PreserveFramePointer",
	    .stack_flag = "-XX:+PreserveFramePointer",
	    .skips_callers = true,
	    .map_is_snapshot = true } },
	{ { "node", "nodejs", "node[0-9][0-9]", "node-[0-9][0-9]", "libnode.so*" },
	  { .name = "node", .map_advice = "start it with --perf-basic-prof" } },
	{ { "python", "python[23]", "python[23].[0-9]*", "libpython[23]*.so*" },
	  { .name = "Python", .map_advice = "start it with -X perf (Python 3.12 or later)" } },
	{ { "ruby", "ruby[0-9].[0-9]", "libruby*.so*" },
	  { .name = "Ruby",
	    .map_advice = "start it with --yjit-perf (Ruby 3.3 or later), which also gives whole "
			  "stacks" } },
	{ { "libcoreclr.so" },
	  { .name = ".NET", .map_advice = "start it with DOTNET_PerfMapEnabled=1" } },
	{ { "beam.smp", "beam.*.smp" },
	  { .name = "Erlang",
	    .map_advice = "start it with +JPperf true",
	    .stack_advice = "start it with +JPperf true",
	    .stack_flag = "JPperf true" } },
	{ { "memfd:runsc-memory" },
	  { .name = "gVisor",
	    .map_advice = GVISOR_ADVICE,
	    .stack_advice = GVISOR_ADVICE,
	    .has_no_map = true } },
};

const struct runtime *runtime_of_path(const char *path)
{
	char name[NAME_MAX + sizeof(DELETED)];

	if (text_format(name, sizeof(name), "%s", text_basename(path)))
		return NULL;
	if (text_ends_with(name, DELETED))
		name[strlen(name) - strlen(DELETED)] = '\0';
	for (size_t i = 0; i < ARRAY_SIZE(runtimes); i++)
		for (size_t j = 0; j < MAX_PATTERNS && runtimes[i].files[j]; j++)
			if (!fnmatch(runtimes[i].files[j], name, 0))
				return &runtimes[i].runtime;
	return NULL;
}

/* A program that embeds a JVM has its own ways to give it options. */
static bool shows_all_options(const char *arguments, size_t program_size)
{
	const char *slash = memrchr(arguments, '/', program_size);

	return text_starts_with(slash ? slash + 1 : arguments, "java ") &&
	       !strstr(arguments, " @") && !strstr(arguments, "OPTIONS=@") &&
	       !strstr(arguments, "-XX:Flags=") && !strstr(arguments, "-XX:VMOptionsFile=");
}

enum runtime_flag runtime_find_stack_flag(const struct runtime *runtime, pid_t tid)
{
	enum runtime_flag flag = RUNTIME_FLAG_UNKNOWN;
	struct buffer text = { 0 };
	int err = proc_file_read(tid, "cmdline", MAX_ARGUMENTS_SIZE, &text);
	size_t program_size = text.size ? strlen(text.data) : 0;

	if (!err)
		err = proc_file_read(tid, "environ", MAX_ARGUMENTS_SIZE, &text);
	for (size_t i = 0; i < text.size; i++)
		if (!text.data[i])
			text.data[i] = ' ';
	if (text.size && strstr(text.data, runtime->stack_flag))
		flag = RUNTIME_FLAG_GIVEN;
	else if (!err && program_size && shows_all_options(text.data, program_size))
		flag = RUNTIME_FLAG_MISSING;
	buffer_free(&text);
	return flag;
}
