#include "resolve/runtime/runtime.h"

#include <assert.h>
#include <errno.h>
#include <fnmatch.h>
#include <limits.h>
#include <string.h>

#include "base/macros.h"
#include "base/text.h"
#include "binary/index/index.h"
#include "proc/proc_file.h"

#define DELETED " (deleted)"
#define MAX_ARGUMENTS_SIZE (4 * MIB)
#define GVISOR_ADVICE "gVisor hides the programs that it runs, so profile this one outside it"

/* Those for which cprof has nothing but advice need no file of their own. */
static const struct runtime chromium = {
	.name = "Chromium's V8",
	.files = { "chromium", "chromium-browser", "chrome", "*headless[-_]shell", "electron" },
	.map_advice =
		"cprof can't read a V8 with compressed pointers, so start it with --no-sandbox --js-flags=--perf-basic-prof",
};
static const struct runtime ruby = {
	.name = "Ruby",
	.files = { "ruby", "ruby[0-9].[0-9]", "libruby*.so*" },
	.map_advice =
		"start it with --yjit-perf (Ruby 3.3 or later), which also gives whole stacks",
};
static const struct runtime dotnet = {
	.name = ".NET",
	.files = { "libcoreclr.so" },
	.map_advice = "start it with DOTNET_PerfMapEnabled=1",
};
static const struct runtime erlang = {
	.name = "Erlang",
	.files = { "beam.smp", "beam.*.smp" },
	.map_advice = "start it with +JPperf true",
	.stack_advice = "start it with +JPperf true",
	.stack_flag = "JPperf true",
};
static const struct runtime gvisor = {
	.name = "gVisor",
	.files = { "memfd:runsc-memory" },
	.map_advice = GVISOR_ADVICE,
	.stack_advice = GVISOR_ADVICE,
	.has_no_map = true,
};

static const struct runtime *const runtimes[] = { &hotspot_runtime,  &cpython_runtime, &v8_runtime,
						  &perf_map_runtime, &chromium,	       &ruby,
						  &dotnet,	     &erlang,	       &gvisor };

int runtime_set_open(struct runtime_set *set, struct worker_pool *pool)
{
	*set = (struct runtime_set){ .pool = pool };
	for (size_t i = 0; i < ARRAY_SIZE(runtimes); i++) {
		if (!runtimes[i]->names)
			continue;
		assert(set->count < RUNTIME_MAX_SOURCES);
		set->shared[set->count] = runtimes[i]->names->open(pool);
		if (!set->shared[set->count])
			return -ENOMEM;
		set->names[set->count++] = runtimes[i]->names;
	}
	return 0;
}

void runtime_set_close(struct runtime_set *set)
{
	for (size_t i = 0; i < set->count; i++)
		set->names[i]->close(set->shared[i]);
}

const struct runtime *runtime_of_path(const char *path)
{
	char name[NAME_MAX + sizeof(DELETED)];

	if (text_format(name, sizeof(name), "%s", text_basename(path)))
		return NULL;
	if (text_ends_with(name, DELETED))
		name[strlen(name) - strlen(DELETED)] = '\0';
	for (size_t i = 0; i < ARRAY_SIZE(runtimes); i++)
		for (size_t j = 0; j < RUNTIME_MAX_FILES && runtimes[i]->files[j]; j++)
			if (!fnmatch(runtimes[i]->files[j], name, 0))
				return runtimes[i];
	return NULL;
}

const char *runtime_kind_name(size_t kind)
{
	static const char *const names[] = {
		[RUNTIME_PYTHON] = "python", [RUNTIME_JAVA] = "java", [RUNTIME_JS] = "js"
	};

	return kind < ARRAY_SIZE(names) ? names[kind] : NULL;
}

/* The first runtime with an interpreter for which `test`, of `interpreter`, holds. */
#define FIND_INTERPRETER(test)                                                                    \
	({                                                                                        \
		const struct runtime *found = NULL;                                               \
		for (size_t i = 0; !found && i < ARRAY_SIZE(runtimes); i++) {                     \
			const struct runtime_interpreter *interpreter = runtimes[i]->interpreter; \
			if (interpreter && (test))                                                \
				found = runtimes[i];                                              \
		}                                                                                 \
		found;                                                                            \
	})

const struct runtime *runtime_of_kind(enum runtime_kind kind)
{
	return FIND_INTERPRETER(interpreter->kind == kind);
}

const struct runtime *runtime_of_loop(const char *function, const struct index *file)
{
	return FIND_INTERPRETER(
		interpreter->loop &&
		(text_starts_with(function, interpreter->loop) ||
		 (interpreter->old_loop && !strcmp(function, interpreter->old_loop) &&
		  !index_defines(file, interpreter->loop))));
}

const struct runtime *runtime_of_mapped_name(const char *name)
{
	return FIND_INTERPRETER(interpreter->map_prefix &&
				text_starts_with(name, interpreter->map_prefix));
}

unsigned int runtime_kinds_of_command(const char *word)
{
	const struct runtime *runtime = FIND_INTERPRETER(
		interpreter->commands && !fnmatch(interpreter->commands, word, FNM_EXTMATCH));

	return runtime ? 1U << runtime->interpreter->kind : 0;
}

bool runtime_may_interpret(const char *path)
{
	const char *name = text_basename(path);

	name += text_starts_with(name, "lib") ? strlen("lib") : 0;
	return FIND_INTERPRETER(text_starts_with(name, interpreter->file_prefix));
}

bool runtime_recognize(const struct remote_file *file, unsigned int kinds,
		       struct runtime_finding *finding)
{
	const struct runtime *runtime = FIND_INTERPRETER((kinds >> interpreter->kind & 1) &&
							 interpreter->recognize(file, finding));

	if (runtime)
		finding->table.kind = runtime->interpreter->kind;
	return runtime;
}

void runtime_guess_code(const char *callee, struct unwind_state *state)
{
	for (size_t i = 0; i < ARRAY_SIZE(runtimes); i++)
		if (runtimes[i]->guess_code)
			runtimes[i]->guess_code(callee, state);
}

bool runtime_has_stack_flag(const struct runtime *runtime, pid_t tid)
{
	struct buffer text = { 0 };
	bool has_flag;

	if (!proc_file_read(tid, "cmdline", MAX_ARGUMENTS_SIZE, &text))
		(void)proc_file_read(tid, "environ", MAX_ARGUMENTS_SIZE, &text);
	for (size_t i = 0; i < text.size; i++)
		if (!text.data[i])
			text.data[i] = ' ';
	has_flag = text.size && strstr(text.data, runtime->stack_flag);
	buffer_free(&text);
	return has_flag;
}
