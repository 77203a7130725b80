/*
 * What a runtime contributes to a profile. Each is a struct runtime in the list in runtime.c, and
 * sets only the parts that it needs. Only this folder and bpf/runtime/ know a language by name.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/buffer.h"
#include "bpf/runtime/records.h"

#define RUNTIME_MAX_FILES 6
#define RUNTIME_MAX_SOURCES 8

struct index;
struct remote_file;
struct runtime_function;
struct worker_pool;

/* A process that runs user code. Times are of clock_monotonic(). */
struct runtime_target {
	pid_t pid, tid; /* in cprof's namespace; they may be gone, and reused */
	pid_t inner_pid; /* in the process's own namespace */
	uid_t uid;
	uint32_t mount_namespace; /* its inode number */
	uint64_t start_time; /* of the process */
	uint64_t layout, executable; /* as in struct task_facts */
	uint64_t exec_time; /* of its program, or 0 if not known */
	uint64_t end_time; /* when it was found gone or replaced by an exec, or 0 */
	bool leader_exited; /* so it has most likely ended, and nothing is held for it */
	bool runs_jit_code; /* it was sampled in code of no file */
};

enum runtime_event {
	RUNTIME_NEW_STACK,
	RUNTIME_FIRST_JIT_STACK, /* in place of the above, once */
	RUNTIME_NAMES_WANTED, /* an interval has frames that no ELF file names */
	RUNTIME_EXITED,
};

struct runtime_status {
	bool is_busy;
	enum runtime_names_state {
		RUNTIME_NAMES_ABSENT,
		RUNTIME_NAMES_REFUSED, /* a warning has said why */
		RUNTIME_NAMES_READ,
	} state;
};

struct runtime_symbol {
	const char *name; /* not NUL-terminated */
	size_t name_size;
	uint64_t start;
	uint64_t written_at; /* when the runtime last wrote out its names, by clock_wall(); or 0 */
};

/* A source of names. None of these may block: whatever touches a process happens in a worker. */
struct runtime_names {
	/* What its processes share. NULL if memory ran out. */
	void *(*open)(struct worker_pool *pool);
	void (*close)(void *shared);

	/* It hears of every process. It sets `*state`, at first NULL, if that concerns it. */
	void (*notify)(void *shared, void **state, const struct runtime_target *target,
		       enum runtime_event event);

	/* These are called only for a state that was set. */
	void (*forget)(void *state);
	struct runtime_status (*status)(const void *state);
	bool (*find)(const void *state, uint64_t address, struct runtime_symbol *symbol);
};

/* What was found out about an interpreter in a process. */
struct runtime_finding {
	enum runtime_fault fault; /* why its frames can't be walked */
	uint64_t root; /* the address of its state */
	struct runtime_table table;
	char version[24];
};

/* What a frame's name depends on besides its function. */
struct runtime_context {
	const char *folder; /* the process's working folder, or "" */
	const char *mapped; /* its perf map's name for the frame's code, or ""; NULL with no map */
};

/* Where an interpreter has its frames. */
enum runtime_frames_place {
	FRAMES_IN_LIST, /* of its own; a native loop runs them */
	FRAMES_IN_RUNS, /* on the native stack, where only it can step through them */
	FRAMES_OF_THEIR_OWN, /* each is a native frame, or is inlined into one */
};

/* An interpreter whose own frames are walked. The walk is a header in bpf/runtime/. */
struct runtime_interpreter {
	enum runtime_kind kind;
	enum runtime_frames_place frames;
	const char *file_prefix; /* how the name of its file mostly begins, after any "lib" */

	/* Each of these may be NULL. */
	const char *commands; /* a pattern for the words of a command that is likely to start it */
	const char *loop; /* how the names of the native function that runs its frames begin */
	const char *old_loop; /* its name in versions that lack that one */
	const char *map_prefix; /* how the names of its functions begin in a perf map */

	const char *versions; /* those that are known: "3.9 to 3.15" */

	/* Whether a loaded file is this interpreter. It runs in a worker. */
	bool (*recognize)(const struct remote_file *file, struct runtime_finding *finding);

	/* Appends the frame's name. */
	void (*spell)(const struct runtime_function *function,
		      const struct runtime_context *context, struct buffer *out);

	/* Appends the whole path of its file. NULL if only --lines tells that, as FUNCTION_SOURCE.
	 */
	void (*append_source)(const struct runtime_function *function, struct buffer *out);

	/* 0 if it is not known. */
	uint32_t (*find_line)(const struct runtime_function *function, uint32_t position);
};

struct runtime {
	const char *name; /* "the JVM", "node" */
	const char *files[RUNTIME_MAX_FILES]; /* patterns of the base names that it is known by */

	/* Each is an order that can follow a colon: "start it with --perf-basic-prof". */
	const char *map_advice; /* gets a perf map written; required with `files` */
	const char *stack_advice; /* gets whole stacks; NULL if it needs nothing for them */
	bool has_no_map; /* no flag brings one, and map_advice tells what else to do */
	bool map_is_snapshot; /* written on request, so it does not follow recompilation */

	const char *stack_flag; /* what following stack_advice puts in its arguments */
	bool skips_callers; /* without that flag, its frame pointers lead past them */

	/* A snapshot holds no code. This may supply it for a JIT frame that called `callee`. */
	void (*guess_code)(const char *callee, struct unwind_state *state);

	const struct runtime_names *names;
	const struct runtime_interpreter *interpreter;
};

/* Those that have a file of their own. */
extern const struct runtime cpython_runtime, hotspot_runtime, v8_runtime, perf_map_runtime;

/* The sources of names, opened. Only sampled_process.c calls them. */
struct runtime_set {
	struct worker_pool *pool;
	size_t count;
	const struct runtime_names *names[RUNTIME_MAX_SOURCES];
	void *shared[RUNTIME_MAX_SOURCES];
};

/* Returns 0 or -ENOMEM. Close it in either case, once the pool has stopped. */
int runtime_set_open(struct runtime_set *set, struct worker_pool *pool);
void runtime_set_close(struct runtime_set *set);

/* The runtime that a mapped file belongs to, or NULL. The path may end in " (deleted)". */
const struct runtime *runtime_of_path(const char *path);

/* As --runtimes has it: "python". NULL past the last. */
const char *runtime_kind_name(size_t kind);

/* These three give a runtime that has an interpreter, or NULL. */
const struct runtime *runtime_of_kind(enum runtime_kind kind);
const struct runtime *runtime_of_loop(const char *function, const struct index *file);
const struct runtime *runtime_of_mapped_name(const char *name);

/* A bit for each kind of interpreter that a word of a command points to. */
unsigned int runtime_kinds_of_command(const char *word);

/* Whether a file's name makes it worth a look before it has been sampled. This is quick. */
bool runtime_may_interpret(const char *path);

/* Asks the interpreters that have their bit in `kinds`. */
bool runtime_recognize(const struct remote_file *file, unsigned int kinds,
		       struct runtime_finding *finding);

/* Calls each runtime's guess_code. */
void runtime_guess_code(const char *callee, struct unwind_state *state);

/* Looks for its stack_flag in a process's arguments and environment. It may block. */
bool runtime_has_stack_flag(const struct runtime *runtime, pid_t tid);
