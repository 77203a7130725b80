#include "resolve/symbols/demangler_job.h"

#include <errno.h>
#include <libiberty/demangle.h>
#include <setjmp.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>

#include "base/reader.h"
#include "base/worker/memory_file.h"
#include "base/worker/sandbox.h"

#define MAX_CPU_TIME (250 * MILLISECOND)
#define MAX_MEMORY (64 * MIB)

/* The sandbox bounds recursion; libiberty's own limit turns down every name over 1 KiB. */
#define CXX_FORM (DMGL_PARAMS | DMGL_ANSI | DMGL_RET_DROP | DMGL_NO_RECURSE_LIMIT)

/* Shared with the sandbox, so that what it has finished outlasts its crash. */
struct results {
	atomic_size_t size;
	char text[DEMANGLER_MAX_BATCH * (DEMANGLER_MAX_NAME + 1)];
};

struct batch {
	struct reader names; /* those that have no result yet */
	struct results *results;
};

struct output {
	char *text;
	size_t size;
	jmp_buf too_long;
};

static void emit(const char *text, size_t size, void *context)
{
	struct output *out = context;

	if (size > DEMANGLER_MAX_NAME - out->size)
		longjmp(out->too_long, 1);
	memcpy(out->text + out->size, text, size);
	out->size += size;
}

/* ThinLTO's ".llvm.1234" is a hash: it tells a reader nothing, and differs from build to build. */
static void cut_llvm_suffix(char *name)
{
	for (char *suffix = name; (suffix = strstr(suffix, ".llvm.")); suffix++) {
		const char *digits = suffix + strlen(".llvm.");

		if (!digits[strspn(digits, "0123456789ABCDEF")]) {
			*suffix = '\0';
			return;
		}
	}
}

/* Returns the size of the readable form, or 0. "@plt" and symbol versions stay at its end. */
static size_t demangle(const char *name, struct output *out)
{
	char core[DEMANGLER_MAX_NAME + 1] = "";
	const char *tail = strchrnul(name, '@');

	if (setjmp(out->too_long))
		return 0;
	strncat(core, name, MIN((size_t)(tail - name), DEMANGLER_MAX_NAME));
	cut_llvm_suffix(core);
	/* Rust first: its older mangling is also valid C++, with the hash as a last name. */
	if (!rust_demangle_callback(core, DMGL_NO_OPTS, emit, out)) {
		out->size = 0;
		if (!cplus_demangle_v3_callback(core, CXX_FORM, emit, out))
			return 0;
	}
	emit(tail, strlen(tail), out);
	return out->size;
}

static bool has_room(size_t size)
{
	return size < sizeof(((struct results *)NULL)->text) - DEMANGLER_MAX_NAME;
}

static int demangle_batch(void *context)
{
	struct batch *batch = context;
	struct results *results = batch->results;

	while (reader_left(&batch->names) && has_room(results->size)) {
		struct output out = { .text = results->text + results->size };
		size_t size = demangle(reader_string(&batch->names), &out);

		out.text[size] = '\0';
		results->size += size + 1;
	}
	return 0;
}

/* Passes over the names that got a result since `size`, and returns the results' new size. */
static size_t advance(struct batch *batch, size_t size)
{
	size_t claimed = batch->results->size;
	struct reader done =
		reader_of(batch->results->text, MIN(claimed, sizeof(batch->results->text)));

	for (reader_seek(&done, size); reader_left(&done); reader_string(&batch->names))
		reader_string(&done);
	return MAX(size, done.size);
}

/* Starts a new sandbox after each name that ends one. Returns a descriptor of the results. */
static int demangle_all(struct batch *batch)
{
	struct sandbox_job job = { .run = demangle_batch,
				   .context = batch,
				   .max_memory = MAX_MEMORY,
				   .max_cpu_time = MAX_CPU_TIME };
	uint64_t deadline = clock_monotonic() + DEMANGLER_PATIENCE;
	size_t size = 0;

	while (reader_left(&batch->names) && clock_monotonic() < deadline) {
		size_t before = size;
		int err;

		batch->results->size = size;
		err = sandbox_run(&job);
		size = advance(batch, size);
		if (err && err != -EFAULT && err != -ETIMEDOUT)
			return err;
		if (!err || !has_room(size))
			break;
		/* A name is not to blame for the time that others took before it. */
		if (err != -ETIMEDOUT || size == before) {
			reader_string(&batch->names);
			batch->results->text[size++] = '\0';
		}
	}
	return memory_file_of(batch->results->text, size);
}

int demangler_job_run(const struct worker_message *request, struct worker_message *reply)
{
	struct memory_file names;
	struct batch batch;
	int result = memory_file_map(request->fds[0], &names);

	if (result)
		return result;
	batch.names = reader_of(names.data, names.size);
	batch.results = mmap(NULL, sizeof(*batch.results), PROT_READ | PROT_WRITE,
			     MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (batch.results == MAP_FAILED) {
		result = -errno;
	} else {
		result = demangle_all(&batch);
		munmap(batch.results, sizeof(*batch.results));
	}
	memory_file_unmap(&names);
	if (result < 0)
		return result;
	reply->fds[reply->fd_count++] = result;
	return 0;
}
