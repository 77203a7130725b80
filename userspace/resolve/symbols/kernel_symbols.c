#include "resolve/symbols/kernel_symbols.h"

#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/reader.h"
#include "base/retry.h"
#include "base/text.h"
#include "resolve/symbols/kallsyms.h"
#include "resolve/symbols/kernel_programs.h"
#include "resolve/symbols/kernel_symbols_jobs.h"

#define JOB_TIMEOUT MINUTE
#define RETRY_AFTER MINUTE /* a failure that lasts until a setting is changed */
#define MAX_EPOCHS 8

/* A time in which no module came or went. What happened between two epochs is not known. */
struct epoch {
	struct memory_file table;
	uint64_t first, last;
};

struct wish {
	uint64_t address, time;
};

/* How much is known of the BPF programs that are older than cprof. */
enum listing {
	LISTED_NOTHING,
	LISTED_BOUNDS,
	LISTED_NAMES
};

struct kernel_symbols {
	struct worker_pool *pool;
	struct kernel_table_request request;
	struct epoch epochs[MAX_EPOCHS]; /* oldest first */
	size_t epoch_count;
	uint64_t known_since; /* the modules of earlier times were forgotten for want of room */
	struct kernel_programs programs;
	enum listing listing, listing_wanted;

	bool busy, hidden, warned, warned_of_delay;
	ARRAY(struct wish) wishes; /* that wait for the job */
	uint64_t survey_time, survey_uevents; /* when the last job for a table began */
	struct retry table_retry, listing_retry;
};

struct kernel_symbols *kernel_symbols_new(struct worker_pool *pool, const char *cache_dir)
{
	struct kernel_symbols *symbols = calloc(1, sizeof(*symbols));

	if (!symbols)
		return NULL;
	symbols->pool = pool;
	if (cache_dir && text_format(symbols->request.cache_dir, PATH_MAX, "%s", cache_dir))
		symbols->request.cache_dir[0] = '\0';
	return symbols;
}

static void drop_oldest_epoch(struct kernel_symbols *symbols)
{
	memory_file_unmap(&symbols->epochs[0].table);
	symbols->epoch_count--;
	memmove(symbols->epochs, symbols->epochs + 1, symbols->epoch_count * sizeof(struct epoch));
}

void kernel_symbols_free(struct kernel_symbols *symbols)
{
	if (!symbols)
		return;
	while (symbols->epoch_count)
		drop_oldest_epoch(symbols);
	kernel_programs_free(&symbols->programs);
	array_free(&symbols->wishes);
	free(symbols);
}

/* The number in one of the kernel's own files, or 0. */
static uint64_t read_number(const char *path)
{
	struct buffer text = { 0 };
	uint64_t number = file_read(path, KIB, &text) ? 0 : strtoull(text.data, NULL, 10);

	buffer_free(&text);
	return number;
}

static bool is_denial(int err)
{
	return err == -EACCES || err == -EPERM || err == -ENOENT;
}

static void try_later(struct kernel_symbols *symbols, struct retry *retry, const char *what,
		      int err)
{
	if (!retry_note_failure(retry) || symbols->warned_of_delay || err == -ECANCELED)
		return;
	symbols->warned_of_delay = true;
	log_warning("can't read the names of %s for now, and will try again: %s", what,
		    retry_cause(err));
}

static void table_failed(struct kernel_symbols *symbols, int err)
{
	symbols->survey_uevents = 0;
	symbols->hidden = is_denial(err);
	if (!symbols->hidden && err != -ENODATA) {
		try_later(symbols, &symbols->table_retry, "kernel functions", err);
		return;
	}
	symbols->table_retry.time = clock_monotonic() + RETRY_AFTER;
	if (symbols->warned)
		return;
	symbols->warned = true;
	if (err != -EACCES)
		log_warning("kernel frames will have no names: cannot read /proc/kallsyms: %s",
			    strerror(-err));
	else if (read_number("/proc/sys/kernel/kptr_restrict") >= 2)
		log_warning("kernel frames will have no names: /proc/kallsyms hides its addresses; "
			    "run `sysctl kernel.kptr_restrict=1`");
	else
		log_warning("kernel frames will have no names: /proc/kallsyms hides its addresses; "
			    "run cprof as root or with CAP_SYSLOG, where that file is not masked");
}

static int take_table(struct kernel_symbols *symbols, const struct worker_message *reply)
{
	const struct kernel_table_reply *answer = reply->data;
	struct epoch epoch = { .first = answer->time, .last = symbols->survey_time };
	int err;

	if (!reply->fd_count) {
		symbols->epochs[symbols->epoch_count - 1].last = symbols->survey_time;
		return 0;
	}
	err = memory_file_map(reply->fds[0], &epoch.table);
	if (err)
		return err;
	symbols->request.known_key = answer->key;
	if (symbols->epoch_count == MAX_EPOCHS) {
		drop_oldest_epoch(symbols);
		symbols->known_since = symbols->epochs[0].first;
	}
	symbols->epochs[symbols->epoch_count++] = epoch;
	return 0;
}

static void resume_wishes(struct kernel_symbols *symbols)
{
	__typeof__(symbols->wishes) wishes = symbols->wishes;

	memset(&symbols->wishes, 0, sizeof(symbols->wishes));
	symbols->busy = false;
	array_for_each(wish, &wishes)
		kernel_symbols_want(symbols, wish->address, wish->time);
	array_free(&wishes);
}

static void table_done(void *context, int status, struct worker_message *reply)
{
	struct kernel_symbols *symbols = context;
	int err = status ? status : take_table(symbols, reply);

	symbols->hidden = false;
	if (err)
		table_failed(symbols, err);
	else
		symbols->table_retry = (struct retry){ 0 };
	resume_wishes(symbols);
}

static void programs_done(void *context, int status, struct worker_message *reply)
{
	struct kernel_symbols *symbols = context;
	struct memory_file records = { 0 };
	int err = status ? status : memory_file_map(reply->fds[0], &records);

	for (struct reader in = reader_of(records.data, records.size); reader_left(&in);) {
		uint64_t start = reader_u64(&in);
		uint32_t size = reader_u32(&in);

		kernel_programs_add_listed(&symbols->programs, start, size, reader_string(&in));
	}
	if (err && !is_denial(err)) {
		try_later(symbols, &symbols->listing_retry, "BPF programs", err);
	} else {
		symbols->listing = symbols->listing_wanted;
		symbols->listing_retry = (struct retry){ 0 };
	}
	memory_file_unmap(&records);
	resume_wishes(symbols);
}

static int start_job(struct kernel_symbols *symbols, struct worker_job job, void *data, size_t size)
{
	int err;

	job.context = symbols;
	job.timeout = JOB_TIMEOUT;
	err = worker_submit(symbols->pool, &job,
			    &(struct worker_message){ .data = data, .size = size });
	symbols->busy = !err;
	return err;
}

/*
 * No perf record tells of modules, but each that comes or goes raises the count of uevents, which
 * is far cheaper to read than their list. Without that count, look once a second.
 */
static void update_table(struct kernel_symbols *symbols)
{
	struct worker_job job = { .run = kernel_symbols_job_table, .done = table_done };
	uint64_t now = clock_monotonic(), uevents;
	int err;

	if (!retry_is_due(&symbols->table_retry))
		return;
	uevents = read_number("/sys/kernel/uevent_seqnum");
	if (symbols->epoch_count &&
	    (uevents ? uevents == symbols->survey_uevents : now < symbols->survey_time + SECOND)) {
		symbols->epochs[symbols->epoch_count - 1].last = now;
		return;
	}
	symbols->survey_time = now;
	symbols->survey_uevents = uevents;
	err = start_job(symbols, job, &symbols->request, sizeof(symbols->request));
	if (err)
		table_failed(symbols, err);
}

static void list_programs(struct kernel_symbols *symbols, enum listing listing)
{
	struct worker_job job = { .run = kernel_symbols_job_programs, .done = programs_done };
	bool with_names = listing == LISTED_NAMES;
	int err;

	if (symbols->listing >= listing || !retry_is_due(&symbols->listing_retry))
		return;
	symbols->listing_wanted = listing;
	err = start_job(symbols, job, &with_names, sizeof(with_names));
	if (err)
		try_later(symbols, &symbols->listing_retry, "BPF programs", err);
}

void kernel_symbols_want(struct kernel_symbols *symbols, uint64_t address, uint64_t time)
{
	const struct epoch *newest =
		symbols->epoch_count ? &symbols->epochs[symbols->epoch_count - 1] : NULL;
	const struct kernel_program *program;
	struct kernel_symbol symbol;

	if (newest && kallsyms_is_in_kernel(&newest->table, address))
		return;
	program = kernel_programs_find(&symbols->programs, address, time);
	if (program && program->name)
		return;
	if (!symbols->busy && program)
		list_programs(symbols, LISTED_NAMES);
	if (!symbols->busy && !program && (!newest || time > newest->last))
		update_table(symbols);
	if (!symbols->busy && newest && !kernel_symbols_find(symbols, address, time, &symbol))
		list_programs(symbols, LISTED_BOUNDS);
	if (symbols->busy)
		(void)array_push(&symbols->wishes,
				 (struct wish){ address, MIN(time, clock_monotonic()) });
}

bool kernel_symbols_is_busy(const struct kernel_symbols *symbols)
{
	return symbols->busy;
}

/* Between two epochs, an address that each gives to other code can't be named. */
static bool find_between(const struct epoch *before, const struct epoch *after, uint64_t address,
			 struct kernel_symbol *symbol)
{
	struct kernel_symbol later;

	if (!kallsyms_find(&after->table, address, &later))
		return kallsyms_find(&before->table, address, symbol);
	if (kallsyms_find(&before->table, address, symbol))
		return symbol->start == later.start && !strcmp(symbol->name, later.name);
	*symbol = later;
	return true;
}

bool kernel_symbols_find(const struct kernel_symbols *symbols, uint64_t address, uint64_t time,
			 struct kernel_symbol *symbol)
{
	const struct kernel_program *program =
		kernel_programs_find(&symbols->programs, address, time);
	const struct epoch *epoch = symbols->epochs, *end = epoch + symbols->epoch_count;

	if (program) {
		*symbol = (struct kernel_symbol){ program->name, program->start };
		return program->name != NULL;
	}
	if (epoch == end)
		return false;
	if (kallsyms_is_in_kernel(&end[-1].table, address))
		return kallsyms_find(&end[-1].table, address, symbol);
	if (time < symbols->known_since)
		return false;
	while (epoch + 1 < end && epoch[1].first <= time)
		epoch++;
	if (epoch + 1 < end && time > epoch->last)
		return find_between(epoch, epoch + 1, address, symbol);
	/* Modules may have changed since, and the job that would tell is late or has failed. */
	if (time > epoch->last && epoch->last < symbols->survey_time)
		return false;
	return kallsyms_find(&epoch->table, address, symbol);
}

void kernel_symbols_note(struct kernel_symbols *symbols, uint64_t time, uint64_t start,
			 uint32_t size, const char *name, bool removed)
{
	kernel_programs_note(&symbols->programs, time, start, size, name, removed);
}

void kernel_symbols_forget_before(struct kernel_symbols *symbols, uint64_t time)
{
	while (symbols->epoch_count > 1 && symbols->epochs[1].first <= time)
		drop_oldest_epoch(symbols);
	kernel_programs_forget_before(&symbols->programs, time);
}

bool kernel_symbols_are_hidden(const struct kernel_symbols *symbols)
{
	return symbols->hidden;
}
