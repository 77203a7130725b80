/* From a mapping to its module: a known one, or one whose file a worker has to find. */
#include <errno.h>
#include <stdlib.h>

#include "base/clock.h"
#include "resolve/module/module_private.h"

static void join(struct lookup *lookup, struct module *module)
{
	module_note_source(module, &lookup->source);
	if (module->busy && !module->index)
		STAILQ_INSERT_TAIL(&module->waiting, lookup, link);
	else
		lookup_answer(lookup, module);
}

static void fail_lookup(void *context, int err)
{
	struct lookup *lookup = context;
	struct module *failed = &lookup->set->failures[module_failure_of(err) - module_failures];

	lookup_answer(lookup, err == -ECANCELED ? NULL : failed);
}

static void take_file(struct lookup *lookup, struct worker_message *reply)
{
	const struct module_reply *found = reply->data;
	struct module_set *set = lookup->set;
	struct module *module = module_hold(module_set_get(set, &found->identity));

	known_files_put(&set->known, &lookup->source, &lookup->ticket, &found->identity,
			found->watch);
	if (module && (module->index || !module_is_due(module))) {
		join(lookup, module);
	} else if (module || (module = module_set_add(set, &found->identity, &lookup->source))) {
		module_note_source(module, &lookup->source);
		STAILQ_INSERT_TAIL(&module->waiting, lookup, link);
		module_load(module, reply);
	} else {
		lookup_answer(lookup, NULL);
	}
	module_drop(module);
}

static void finish_search(void *context, int status, struct worker_message *reply)
{
	struct lookup *lookup = context;
	struct module_set *set = lookup->set;
	struct device_turn turn = lookup->turn;

	if (!status) {
		take_file(lookup, reply);
	} else if (module_failure_of(status)->err == -ECHILD && !lookup->lost_a_worker) {
		lookup->lost_a_worker = true;
		device_gate_enter(&set->gate, &lookup->turn);
	} else {
		fail_lookup(lookup, status);
	}
	device_gate_leave(&set->gate, &turn, status, reply);
}

static struct module *get_known(struct module_set *set, const struct module_source *source)
{
	const struct file_identity *identity = known_files_get(&set->known, source);
	struct module *module = identity ? module_set_get(set, identity) : NULL;

	return module && !module->index && module_is_due(module) ? NULL : module;
}

static int start_search(void *context)
{
	struct lookup *lookup = context;
	struct module_set *set = lookup->set;
	struct worker_job job = { module_job_identify, finish_search, lookup, MODULE_LIGHT_TIMEOUT,
				  false };
	struct module_request request = { 0 };
	struct worker_message message = { .data = &request };

	/* A search that was ahead in the queue may have done the work. */
	lookup->found = get_known(set, &lookup->source);
	if (lookup->found)
		return -EALREADY;
	lookup->ticket = known_files_ticket(&set->known, &lookup->source);
	message.size = module_request_set(&request, &lookup->source, NULL);
	if (lookup->ticket.inotify >= 0)
		message.fds[message.fd_count++] = lookup->ticket.inotify;
	set->counts.searches++;
	return worker_submit(set->pool, &job, &message);
}

static void skip_search(void *context, int err)
{
	struct lookup *lookup = context;

	if (lookup->found)
		join(lookup, lookup->found);
	else
		fail_lookup(lookup, err);
}

void module_set_find(struct module_set *set, const struct module_source *source,
		     void (*done)(void *context, struct module *module), void *context)
{
	size_t path_size = strlen(source->path) + 1;
	struct lookup *lookup = malloc(sizeof(*lookup) + path_size);

	if (!lookup) {
		done(context, NULL);
		return;
	}
	*lookup = (struct lookup){
		.set = set,
		.source = *source,
		.done = done,
		.context = context,
		.turn = { .device = source->device,
			  .start = start_search,
			  .fail = skip_search,
			  .context = lookup },
		.found = get_known(set, source),
	};
	lookup->source.path = memcpy(lookup->path, source->path, path_size);
	if (lookup->found)
		join(lookup, lookup->found);
	else
		device_gate_enter(&set->gate, &lookup->turn);
}
