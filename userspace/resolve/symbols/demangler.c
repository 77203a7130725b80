#include "resolve/symbols/demangler.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/intern.h"
#include "base/log.h"
#include "base/reader.h"
#include "base/retry.h"
#include "base/text.h"
#include "base/worker/memory_file.h"
#include "resolve/symbols/demangler_job.h"

#define BUDGET (4 * MIB)
#define STAYS_MANGLED UINT32_MAX

/* Names are demangled in the order of their ids, so the ids from answers.count on are the queue. */
struct demangler {
	struct worker_pool *pool;
	struct intern mangled, readable;
	ARRAY(uint32_t) answers; /* by id in `mangled`: an id in `readable` */
	size_t batch_end, flushed_end;
	struct retry retry;
	bool warned;
};

struct demangler *demangler_new(struct worker_pool *pool)
{
	struct demangler *demangler = calloc(1, sizeof(*demangler));

	if (demangler)
		demangler->pool = pool;
	return demangler;
}

static void forget_all(struct demangler *demangler)
{
	intern_free(&demangler->mangled);
	intern_free(&demangler->readable);
	array_free(&demangler->answers);
	demangler->batch_end = demangler->flushed_end = 0;
}

void demangler_free(struct demangler *demangler)
{
	if (demangler)
		forget_all(demangler);
	free(demangler);
}

static bool is_mangled(const char *name)
{
	return text_starts_with(name, "_Z") || text_starts_with(name, "_R");
}

void demangler_want(struct demangler *demangler, const char *name)
{
	size_t size = is_mangled(name) ? strlen(name) : 0;
	uint32_t id;

	/* The answer's place is reserved here, so that it can't be lacking later. */
	if (size && size <= DEMANGLER_MAX_NAME &&
	    !array_reserve(&demangler->answers, (size_t)intern_count(&demangler->mangled) + 1))
		(void)intern_add(&demangler->mangled, name, size, &id);
}

static int take_answers(struct demangler *demangler, const struct memory_file *file)
{
	struct reader reader = reader_of(file->data, file->size);

	while (demangler->answers.count < demangler->batch_end) {
		const char *name = reader_string(&reader);
		uint32_t id = STAYS_MANGLED;

		if (*name && intern_add(&demangler->readable, name, strlen(name), &id) < 0)
			return -ENOMEM;
		demangler->answers.items[demangler->answers.count++] = id;
	}
	return 0;
}

/* The names of the batch go back into the queue. */
static void try_later(struct demangler *demangler, int err)
{
	demangler->batch_end = demangler->answers.count;
	if (!retry_note_failure(&demangler->retry) || demangler->warned || err == -ECANCELED)
		return;
	demangler->warned = true;
	log_warning("can't demangle C++ and Rust names for now, and will try again: %s",
		    retry_cause(err));
}

static void start_next_batch(struct demangler *demangler);

static void batch_done(void *context, int status, struct worker_message *reply)
{
	struct demangler *demangler = context;
	struct memory_file answers = { 0 };
	int err = status ? status : memory_file_map(reply->fds[0], &answers);

	if (!err)
		err = take_answers(demangler, &answers);
	memory_file_unmap(&answers);
	if (err)
		try_later(demangler, err);
	else
		demangler->retry = (struct retry){ 0 };
	start_next_batch(demangler);
}

static int submit_batch(struct demangler *demangler, size_t end)
{
	struct worker_job job = { .run = demangler_job_run,
				  .done = batch_done,
				  .context = demangler,
				  .timeout = 2 * DEMANGLER_PATIENCE };
	struct worker_message request = { .fd_count = 1 };
	struct buffer names = { 0 };
	int err;

	for (size_t id = demangler->answers.count; id < end; id++)
		buffer_append(&names, intern_data(&demangler->mangled, id),
			      intern_size(&demangler->mangled, id) + 1);
	request.fds[0] = names.error ? names.error : memory_file_of(names.data, names.size);
	buffer_free(&names);
	if (request.fds[0] < 0)
		return request.fds[0];
	err = worker_submit(demangler->pool, &job, &request);
	close(request.fds[0]);
	return err;
}

static void start_next_batch(struct demangler *demangler)
{
	size_t end = MIN(demangler->flushed_end, demangler->answers.count + DEMANGLER_MAX_BATCH);
	int err;

	if (end <= demangler->answers.count || !retry_is_due(&demangler->retry))
		return;
	demangler->batch_end = end;
	err = submit_batch(demangler, end);
	if (err)
		try_later(demangler, err);
}

void demangler_flush(struct demangler *demangler)
{
	demangler->flushed_end = intern_count(&demangler->mangled);
	if (!demangler_is_busy(demangler))
		start_next_batch(demangler);
}

bool demangler_is_busy(const struct demangler *demangler)
{
	return demangler->answers.count < demangler->batch_end;
}

const char *demangler_find(const struct demangler *demangler, const char *name)
{
	uint32_t id;

	if (!is_mangled(name) || !intern_find(&demangler->mangled, name, strlen(name), &id) ||
	    id >= demangler->answers.count || demangler->answers.items[id] == STAYS_MANGLED)
		return name;
	return intern_data(&demangler->readable, demangler->answers.items[id]);
}

void demangler_trim(struct demangler *demangler)
{
	if (!demangler_is_busy(demangler) &&
	    demangler->mangled.bytes + demangler->readable.bytes > BUDGET)
		forget_all(demangler);
}
