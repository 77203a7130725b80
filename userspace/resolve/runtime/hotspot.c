#include <string.h>

#include "base/text.h"
#include "resolve/runtime/runtime.h"

/* A program that embeds a JVM has its own ways to give it options. */
static bool shows_all_options(const char *arguments, size_t program_size)
{
	const char *slash = memrchr(arguments, '/', program_size);

	return text_starts_with(slash ? slash + 1 : arguments, "java ") &&
	       !strstr(arguments, " @") && !strstr(arguments, "OPTIONS=@") &&
	       !strstr(arguments, "-XX:Flags=") && !strstr(arguments, "-XX:VMOptionsFile=");
}

const struct runtime hotspot_runtime = {
	.name = "the JVM",
	.files = { "libjvm.so" },
	.map_advice = "run `jcmd PID Compiler.perfmap` before the profile ends, or start it with "
		      "-XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit",
	.stack_advice = "start it with -XX:+PreserveFramePointer",
	.map_is_snapshot = true,
	.stack_flag = "-XX:+PreserveFramePointer",
	.skips_callers = true,
	.shows_all_options = shows_all_options,
};
