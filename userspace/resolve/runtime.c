#include "resolve/runtime.h"

#include <fnmatch.h>
#include <limits.h>
#include <string.h>

#include "base/text.h"

#define DELETED " (deleted)"
#define MAX_PATTERNS 6

static const struct {
	const char *files[MAX_PATTERNS]; /* patterns of base names */
	struct runtime runtime;
} runtimes[] = {
	{ { "libjvm.so" },
	  { .name = "the JVM",
	    .map_advice = "run `jcmd PID Compiler.perfmap` before the profile ends, or start it "
			  "with -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit",
	    .stack_advice = "start it with -XX:+PreserveFramePointer",
	    .map_is_snapshot = true } },
	{ { "node", "nodejs", "node[0-9][0-9]", "node-[0-9][0-9]", "libnode.so*" },
	  { .name = "node", .map_advice = "start it with --perf-basic-prof" } },
	{ { "python", "python[23]", "python[23].[0-9]*", "libpython[23]*.so*" },
	  { .name = "Python", .map_advice = "start it with -X perf (Python 3.12 or later)" } },
	{ { "libcoreclr.so" },
	  { .name = ".NET", .map_advice = "start it with DOTNET_PerfMapEnabled=1" } },
	{ { "beam.smp", "beam.*.smp" },
	  { .name = "Erlang",
	    .map_advice = "start it with +JPperf true",
	    .stack_advice = "start it with +JPperf true" } },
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
