#include "cli/doctor_interpreter.h"

#include <errno.h>
#include <string.h>

#include "resolve/causes.h"
#include "resolve/runtime/probe.h"

struct outcome {
	int status;
	struct probe_reply reply;
};

static void take_reply(void *context, int status, struct worker_message *reply)
{
	struct outcome *outcome = context;

	outcome->status = status;
	if (!status)
		memcpy(&outcome->reply, reply->data, sizeof(outcome->reply));
}

static int probe(pid_t tid, const struct map_entry *code, size_t count, struct outcome *outcome)
{
	struct worker_job job = { probe_run, take_reply, outcome, PROBE_TIMEOUT, false };
	struct probe_request request = { .tid = tid, .kinds = ~0U };
	struct worker_message message = { .data = &request, .size = sizeof(request) };
	struct worker_pool *pool;
	int err = worker_pool_start(&pool);

	if (err)
		return err;
	for (; count && !err && !outcome->status && !outcome->reply.found; count -= request.count) {
		request.count = MIN(count, PROBE_MAX_FILES);
		memcpy(request.files, code, request.count * sizeof(*code));
		code += request.count;
		err = worker_submit(pool, &job, &message);
		worker_pool_wait(pool);
	}
	worker_pool_stop(pool);
	return err;
}

int doctor_interpreter_examine(struct doctor_sheet *sheet, pid_t tid, const struct map_entry *code,
			       size_t count, const struct runtime *named)
{
	struct outcome outcome = { 0 };
	const struct runtime_finding *finding = &outcome.reply.finding;
	int err = probe(tid, code, count, &outcome);
	bool found = outcome.reply.found;
	const struct runtime *runtime = found ? runtime_of_kind(finding->table.kind) : named;
	enum runtime_fault fault = found ? finding->fault : RUNTIME_NOT_EXPORTED;

	if (err || !runtime || !runtime->interpreter)
		return err;
	if (outcome.status == -EPERM || outcome.status == -ETIMEDOUT)
		fault = outcome.status == -EPERM ? RUNTIME_DENIED : RUNTIME_SLOW;
	else if (outcome.status)
		return outcome.status;
	if (fault == RUNTIME_NO_FAULT)
		doctor_sheet_finding(sheet, VERDICT_OK, "interpreter", NULL,
				     "%s %s, whose functions cprof shows with no flag",
				     runtime->name, finding->version);
	else if (fault == RUNTIME_UNKNOWN_VERSION)
		doctor_sheet_finding(sheet, VERDICT_WARNING, "interpreter",
				     "use a version that cprof knows, or a newer cprof",
				     "%s %s, whose functions are missing: cprof knows %s",
				     runtime->name, finding->version,
				     runtime->interpreter->versions);
	else
		doctor_sheet_finding(sheet, VERDICT_WARNING, "interpreter",
				     cause_of_runtime_fault(fault)->cure,
				     "%s, whose functions are missing %s", runtime->name,
				     cause_of_runtime_fault(fault)->phrase);
	return fault == RUNTIME_NO_FAULT;
}
