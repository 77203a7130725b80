#include "resolve/causes.h"

#include "resolve/module/debuginfod.h"

static const struct cause losses[LOSS_COUNT] = {
	[LOSS_BUFFER_FULL] = { "buffer_full", "with the buffer full", "raise --buffer-size" },
	[LOSS_NO_MEMORY] = { "no_memory", "with no memory for more stacks",
			     "use a shorter --interval" },
	[LOSS_STALE_MAPPINGS] = { "stale_mappings",
				  "in a process that replaced code while cprof was held up",
				  "see that cprof is not stopped, or starved of CPU" },
};

static const struct cause truncations[STACK_END_COUNT] = {
	[STACK_NO_ROWS] = { "no_unwind_info",
			    "in code with neither unwind tables nor frame pointers",
			    "build it with -fasynchronous-unwind-tables or -fno-omit-frame-pointer" },
	[STACK_UNSUPPORTED_RULE] = { "unsupported_rule",
				     "at an unwind rule that cprof can't follow",
				     "there is no cure; it is mostly hand-written assembly" },
	[STACK_UNREADABLE] = { "unreadable",
			       "at stack memory that was swapped out, or beyond the snapshot",
			       "profile for longer: only the first samples in a piece of code need a snapshot" },
	[STACK_NOT_CODE] = { "not_code", "at a return address that points to no code",
			     "there is no cure; it is mostly a coroutine's own stack, or wrong unwind tables" },
	[STACK_TOO_DEEP] = { "too_deep", "at the limit of 1,024 user frames",
			     "there is no cure; the innermost frames are kept" },
	[STACK_32_BIT] = { "32_bit", "in a 32-bit program", "use a 64-bit build" },
	[STACK_NO_SNAPSHOT] = { "no_snapshot", "in new code, with no room for a snapshot",
				"raise --buffer-size or --unwind-memory" },
	[STACK_CODE_REPLACED] = { "code_replaced", "in code that had just replaced other code",
				  "there is no cure; it lasts some milliseconds after each dlopen" },
	[STACK_NO_FILE] = { "no_file", "in a file that could not be read",
			    "see `cprof doctor --pid PID`" },
	[STACK_FRAME_POINTERS_ONLY] = { "frame_pointers_only", "where the frame pointers end",
					"leave out --unwind fp" },
	[STACK_WAIT_NOT_UNWOUND] = { "wait_not_unwound",
				     "in a wait whose stack was not read in time",
				     "use --exact-waits" },
	[STACK_RUNTIME_FRAME] = { "runtime_frame",
				  "at a frame of Java or node whose caller was not found",
				  "there is no cure; it is mostly a deoptimization, or a JVM's first samples" },
	[STACK_VIRTUAL_THREAD] = { "virtual_thread",
				   "where a virtual thread's frames are in the heap",
				   "there is no cure; the JVM puts them back on the stack only to return to them" },
};

static const struct cause unnamed[UNNAMED_COUNT] = {
	[UNNAMED_STRIPPED] = { "stripped", "in stripped files",
			       "install its debug symbols (a -dbgsym or -debuginfo package)" },
	[UNNAMED_JIT_NO_MAP] = { "jit_no_map", "in JIT code with no perf map",
				 "have its runtime write a perf map" },
	[UNNAMED_JIT_NOT_IN_MAP] = { "jit_not_in_map", "in JIT code that its perf map lacks",
				     "have its runtime write the map again, before the profile ends" },
	[UNNAMED_JIT_MAP_REFUSED] = { "jit_map_refused", "in JIT code whose perf map was refused",
				      "see the warning about that map" },
	[UNNAMED_FILE_GONE] = { "file_gone",
				"in files that were gone or changed before they could be read",
				"keep the file until its process has run for a moment" },
	[UNNAMED_FILE_DENIED] = { "file_denied", "in files that cprof may not read",
				  "run cprof as root, or see `cprof doctor`" },
	[UNNAMED_FILE_DAMAGED] = { "file_damaged", "in damaged files", "install the file anew" },
	[UNNAMED_FILE_SLOW] = { "file_slow", "in files that were not read in time",
				"check that its file system answers" },
	[UNNAMED_FILE_INTERRUPTED] = { "file_interrupted", "in files whose reading was broken off",
				       "see the warning about that file" },
	[UNNAMED_MAPPINGS_SLOW] = { "mappings_slow",
				    "in processes whose mappings were not read in time",
				    "unless a warning gives another cause, it hung while it changed them; `--mode offcpu` shows where" },
	[UNNAMED_NO_MAPPING] = { "no_mapping", "at addresses whose mapping is not known",
				 "its process was gone too soon, or cprof lacks CAP_SYS_PTRACE; see `cprof doctor`" },
	[UNNAMED_32_BIT] = { "32_bit", "in the vDSO of a 32-bit program", "use a 64-bit build" },
	[UNNAMED_KERNEL_HIDDEN] = { "kernel_hidden", "in the kernel, which hides its symbols",
				    "run cprof as root, with kernel.kptr_restrict below 2" },
	[UNNAMED_KERNEL] = { "kernel_unknown", "in kernel code with no symbol",
			     "seccomp filters have none, and older BPF programs need CAP_SYS_ADMIN" },
	[UNNAMED_RUNTIME] = { "runtime", "of interpreters", "see `cprof doctor --pid PID`" },
};

/* Each follows "lack an interpreter's frames". A stack that is too deep counts as truncated. */
static const struct cause runtime_faults[RUNTIME_FAULT_COUNT] = {
	[RUNTIME_NOT_WALKED] = { "not_yet_found", "because cprof had not found the interpreter yet",
				 "profile for longer: that takes the first sample of a new program" },
	[RUNTIME_NO_THREAD] = { "no_thread", "because the interpreter listed none for the thread",
				"there is no cure; it is mostly a thread that is starting or ending" },
	[RUNTIME_MANY_THREADS] = { "many_threads",
				   "because the thread was not found in time among the process's",
				   "profile for longer: cprof remembers the threads that it has found" },
	[RUNTIME_UNREADABLE] = { "unreadable", "because their memory was swapped out or not there",
				 "see that the process is not short of memory" },
	[RUNTIME_DAMAGED] = { "damaged", "because the interpreter's memory made no sense",
			      "there is no cure; it is damaged, or a build that cprof does not know" },
	[RUNTIME_LONG_NAME] = { "long_name", "because a name was too long",
				"there is no cure; a function's name may have 512 bytes, and its file's, class's or signature's 1,024" },
	[RUNTIME_NO_ROOM] = { "no_room", "because there was no room for their names",
			      "raise --buffer-size, or use a shorter --interval" },
	[RUNTIME_LONG_CODE] = { "long_code", "because a script was too long to read in one sample",
				"profile for longer: cprof goes on from where it has stopped" },
	[RUNTIME_NO_CODE] = { "no_code",
			      "because the compiled code that they may be inlined into was not found",
			      "there is no cure; it is mostly code that is being moved, or is very large" },
	[RUNTIME_COMPRESSED] = { "compressed_pointers",
				 "because its V8 is built with compressed pointers",
				 "start it with --perf-basic-prof, or use a stock node" },
	[RUNTIME_UNKNOWN_VERSION] = { "unknown_version", "because cprof does not know its version",
				      "`cprof doctor --pid PID` lists the versions that it knows" },
	[RUNTIME_NOT_EXPORTED] = { "not_exported", "because its file does not export its symbols",
				   "link it with -Wl,--export-dynamic,--hash-style=gnu" },
	[RUNTIME_DENIED] = { "denied", "because cprof may not read the process's memory",
			     "run cprof as root, or give it CAP_SYS_PTRACE" },
	[RUNTIME_SLOW] = { "slow", "because the process's memory was not read in time",
			   "check that its swap and its file systems answer" },
	[RUNTIME_UNPLACED] = { "unplaced", "because they did not match the native frames",
			       "there is no cure; it is mostly an extension that adds frames of its own" },
	[RUNTIME_ELSEWHERE] = { "elsewhere", "because the thread's list of them ends too soon",
				"there is no cure; it is mostly a subinterpreter, a greenlet, or 3.9 throwing into nested generators" },
	[RUNTIME_NEW_CODE] = { "new_code",
			       "because they had called native code that was new to cprof",
			       "profile for longer: only the first samples in a piece of code need a snapshot" },
	[RUNTIME_WOKE] = { "woke", "because the thread woke or ended before they were read",
			   "profile for longer: it is mostly a wait that had begun before cprof" },
};

const struct cause *cause_of_unnamed(enum unnamed_cause cause)
{
	return &unnamed[cause];
}

const struct cause *cause_of_runtime_fault(enum runtime_fault fault)
{
	return &runtime_faults[fault];
}

void cause_append_download(struct buffer *out)
{
	buffer_printf(
		out,
		", or fetch them with 'DEBUGINFOD_URLS=%s cprof --debuginfod', which 'cprof report' can do for stored samples too",
		debuginfod_usual_server());
}

struct cause_list causes_of_missing_runtime(const struct quality *quality)
{
	return (struct cause_list){ runtime_faults, quality->runtime_faults, RUNTIME_FAULT_COUNT };
}

struct cause_list causes_of_loss(const struct quality *quality)
{
	return (struct cause_list){ losses, quality->lost, LOSS_COUNT };
}

struct cause_list causes_of_truncation(const struct quality *quality)
{
	return (struct cause_list){ truncations, quality->ends, STACK_END_COUNT };
}

struct cause_list causes_of_unnamed(const struct quality *quality)
{
	return (struct cause_list){ unnamed, quality->frames, UNNAMED_COUNT };
}

uint64_t cause_list_total(const struct cause_list *list)
{
	uint64_t total = 0;

	for (size_t i = 0; i < list->size; i++)
		total += list->causes[i].label ? list->counts[i] : 0;
	return total;
}
