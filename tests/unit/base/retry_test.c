/* Kernel symbols, BPF programs, the demangler and perf maps recover from faults of their workers.
 */
#include <bpf/bpf.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "resolve/runtime/perf_map.h"
#include "resolve/symbols/demangler.h"
#include "resolve/symbols/kernel_symbols.h"
#include "tests/unit/sample_files.h"

#define PATIENCE (30 * SECOND)

/* A worker has four descriptors of its own, and no job needs this many. */
#define FEWEST_FDS 4
#define ENOUGH_FDS 14

/* One user of the workers. */
struct client {
	void (*renew)(void); /* forgets all that it has learned */
	void (*ask)(void);
	bool (*has_name)(void);
};

static struct worker_pool *pool;
static struct demangler *demangler;
static struct kernel_symbols *kernel;
static struct perf_map_set *maps;
static struct perf_map *map;
static struct runtime_target owner;
static char map_path[64];
static uint64_t kernel_address;
static const char *kernel_name;
static int warnings, real_stderr;

static void start(void)
{
	sample_folder_enter();
	(void)signal(SIGXFSZ, SIG_IGN); /* as cprof does */
	cr_assert_eq(worker_pool_start(&pool), 0);
	maps = perf_map_set_new(pool);
	real_stderr = dup(STDERR_FILENO);
	warnings = memfd_create("warnings", 0);
}

static void stop(void)
{
	worker_pool_stop(pool);
	demangler_free(demangler);
	kernel_symbols_free(kernel);
	perf_map_free(map);
	perf_map_set_free(maps);
	unlink(map_path);
	sample_folder_leave();
}

TestSuite(retry, .init = start, .fini = stop);

static void finish_jobs(void)
{
	dup2(warnings, STDERR_FILENO);
	worker_pool_wait(pool);
	dup2(real_stderr, STDERR_FILENO);
}

static const char *warned(void)
{
	static char text[8192];

	text[MAX(pread(warnings, text, sizeof(text) - 1, 0), 0)] = '\0';
	return text;
}

static int give_pid(const struct worker_message *request __attribute__((unused)),
		    struct worker_message *reply __attribute__((unused)))
{
	return getpid();
}

static void take_pid(void *pid, int status, struct worker_message *reply __attribute__((unused)))
{
	*(pid_t *)pid = status;
}

static pid_t idle_worker(void)
{
	pid_t pid = 0;
	struct worker_job job = { give_pid, take_pid, &pid, PATIENCE, false };

	cr_assert_eq(worker_submit(pool, &job, &(struct worker_message){ 0 }), 0);
	finish_jobs();
	cr_assert_gt(pid, 0);
	return pid;
}

/* Returns the limit from before. A worker that could not take its job is gone. */
static rlim_t set_limit(pid_t pid, int resource, rlim_t value)
{
	struct rlimit old = { 0 };

	if (!prlimit(pid, resource, NULL, &old))
		(void)prlimit(pid, resource, &(struct rlimit){ value, old.rlim_max }, NULL);
	return old.rlim_cur;
}

static void ask_until_named(const struct client *client)
{
	for (uint64_t deadline = clock_monotonic() + PATIENCE; !client->has_name(); usleep(10000)) {
		cr_assert_lt(clock_monotonic(), deadline, "no name; %s", warned());
		client->ask();
		finish_jobs();
	}
}

static void check_a_killed_worker(const struct client *client)
{
	pid_t worker = idle_worker();

	kill(worker, SIGSTOP);
	client->ask();
	kill(worker, SIGKILL);
	finish_jobs();
	cr_assert(client->has_name());
	cr_assert_str_eq(warned(), "");
}

/* Each limit makes another step of the job fail. */
static void check_a_lack_of_descriptors(const struct client *client)
{
	for (rlim_t limit = FEWEST_FDS; limit < ENOUGH_FDS; limit++) {
		pid_t worker = idle_worker();
		rlim_t usual = set_limit(worker, RLIMIT_NOFILE, limit);

		client->renew();
		client->ask();
		finish_jobs();
		cr_assert(client->has_name() || strstr(warned(), "ran out of file descriptors"),
			  "no name and no cause at %lu: %s", limit, warned());
		set_limit(worker, RLIMIT_NOFILE, usual);
		ask_until_named(client);
	}
	cr_assert(strstr(warned(), "ran out of file descriptors"));
}

static void renew_demangler(void)
{
	demangler_free(demangler);
	demangler = demangler_new(pool);
}

static void ask_demangler(void)
{
	demangler_want(demangler, "_Z4worki");
	demangler_flush(demangler);
}

static bool is_demangled(void)
{
	return !strcmp(demangler_find(demangler, "_Z4worki"), "work(int)");
}

static const struct client demangling = { renew_demangler, ask_demangler, is_demangled };

Test(retry, demangling_outlasts_a_killed_worker_and_a_lack_of_descriptors)
{
	renew_demangler();
	check_a_killed_worker(&demangling);
	check_a_lack_of_descriptors(&demangling);
}

Test(retry, a_name_is_not_blamed_for_a_killed_sandbox)
{
	pid_t worker = idle_worker();
	unsigned long sandbox;

	renew_demangler();
	cr_assert_eq(ptrace(PTRACE_SEIZE, worker, 0, PTRACE_O_TRACEFORK), 0);
	ask_demangler();
	cr_assert_eq(waitpid(worker, NULL, __WALL), worker);
	cr_assert_eq(ptrace(PTRACE_GETEVENTMSG, worker, 0, &sandbox), 0);
	kill((pid_t)sandbox, SIGKILL);
	while (waitpid((pid_t)sandbox, NULL, __WALL) > 0)
		continue;
	cr_assert_eq(ptrace(PTRACE_DETACH, worker, 0, 0), 0);
	finish_jobs();
	cr_assert(is_demangled());
}

static void renew_kernel(void)
{
	kernel_symbols_free(kernel);
	kernel = kernel_symbols_new(pool, NULL);
}

static void ask_kernel(void)
{
	kernel_symbols_want(kernel, kernel_address, clock_monotonic());
}

static bool has_kernel_name(void)
{
	struct kernel_symbol symbol;

	return kernel_symbols_find(kernel, kernel_address, clock_monotonic(), &symbol) &&
	       text_ends_with(symbol.name, kernel_name);
}

static const struct client naming_kernel = { renew_kernel, ask_kernel, has_kernel_name };

static void choose_kernel_function(const char *name)
{
	kernel_name = name;
	kernel_address = strtoull(
		sample_run(
			"grep -E '[ _]%s\\b' /proc/kallsyms | grep -Ev '__(pfx|cfi)_| [^tT] ' | tail -n 1",
			name),
		NULL, 16);
	if (!kernel_address)
		cr_skip_test("/proc/kallsyms hides its addresses");
}

Test(retry, kernel_symbols_outlast_a_killed_worker_and_a_lack_of_descriptors)
{
	choose_kernel_function("do_sys_openat2");
	renew_kernel();
	check_a_killed_worker(&naming_kernel);
	check_a_lack_of_descriptors(&naming_kernel);
}

/* The kernel's own symbols are read first, so that the fault meets the listing of programs. */
static void renew_programs(void)
{
	renew_kernel();
	kernel_symbols_want(kernel, 0, clock_monotonic());
	finish_jobs();
}

Test(retry, the_names_of_bpf_programs_outlast_a_killed_worker)
{
	const struct bpf_insn code[] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K },
					 { .code = BPF_JMP | BPF_EXIT } };

	if (bpf_prog_load(BPF_PROG_TYPE_SOCKET_FILTER, "cprof_retry", "GPL", code, ARRAY_SIZE(code),
			  NULL) < 0)
		cr_skip_test("BPF programs can't be loaded");
	choose_kernel_function("cprof_retry");
	renew_programs();
	check_a_killed_worker(&naming_kernel);
}

static void renew_map(void)
{
	perf_map_free(map);
	map = perf_map_new(maps);
}

static void ask_map(void)
{
	perf_map_refresh(map, &owner);
}

static bool has_jit_name(void)
{
	return perf_map_find(map, 0x1000, &(struct runtime_symbol){ 0 });
}

static const struct client naming_jit = { renew_map, ask_map, has_jit_name };

static void write_map(void)
{
	owner = (struct runtime_target){ .pid = getpid(),
					 .tid = getpid(),
					 .inner_pid = 100000000 + getpid(),
					 .uid = getuid(),
					 .start_time = clock_monotonic() };
	cr_assert_eq(text_format(map_path, sizeof(map_path), "/tmp/perf-%d.map", owner.inner_pid),
		     0);
	sample_write(map_path, "1000 10 jitted\n");
	renew_map();
}

Test(retry, a_perf_map_outlasts_a_killed_worker_and_a_lack_of_descriptors)
{
	write_map();
	check_a_killed_worker(&naming_jit);
	check_a_lack_of_descriptors(&naming_jit);
}

Test(retry, a_perf_map_is_not_blamed_for_a_limit_on_the_size_of_files)
{
	pid_t worker = idle_worker();
	rlim_t usual = set_limit(worker, RLIMIT_FSIZE, 1);

	write_map();
	ask_map();
	finish_jobs();
	cr_assert(strstr(warned(), "ulimit -f"), "%s", warned());
	set_limit(worker, RLIMIT_FSIZE, usual);
	ask_until_named(&naming_jit);
}
