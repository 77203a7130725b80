#include "resolve/runtime/hotspot.h"

static const struct runtime_interpreter interpreter = {
	.kind = RUNTIME_JAVA,
	.frames = FRAMES_IN_RUNS,
	.file_prefix = "jvm.",
	.commands = "*@(java|mvn|gradle)*",
	.versions = "8 to 22, and 25",
	.recognize = hotspot_recognize,
	.spell = hotspot_spell,
	.find_line = hotspot_find_line,
};

/* The advice is for a JVM whose memory is not read. */
const struct runtime hotspot_runtime = {
	.name = "the JVM",
	.files = { "libjvm.so" },
	.map_advice = "run `jcmd PID Compiler.perfmap` before the profile ends",
	.stack_advice = "start it with -XX:+PreserveFramePointer",
	.map_is_snapshot = true,
	.stack_flag = "-XX:+PreserveFramePointer",
	.skips_callers = true,
	.interpreter = &interpreter,
};
