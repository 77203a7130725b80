#include "agent/summary.h"

#include <inttypes.h>
#include <string.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "resolve/causes.h"

/* A JVM can recompile much in this time. */
#define FAR_APART (30 * SECOND)

/* One hiccup of the machine in a short run is no news. */
#define FEWEST_TICKS 100

/* What a run tells while it goes on: samples of one program, and programs. */
#define FEWEST_FOR_NEWS 20
#define MAX_NEWS 256

/* Never 0% of something, and never 100% of less than all. */
static void append_share(struct buffer *line, uint64_t part, uint64_t whole)
{
	double percent = 100.0 * (double)part / (double)whole;

	if (percent < 0.1)
		buffer_append_string(line, "under 0.1%");
	else if (percent < 10)
		buffer_printf(line, "%.1f%%", percent);
	else
		buffer_printf(line, "%.0f%%", part < whole ? MIN(percent, 99) : percent);
}

static void log_line(struct buffer *line)
{
	if (!line->error && line->data)
		log_info("%s", line->data);
	buffer_resize(line, 0);
}

/*
 * Logs "TITLE: 12 with the buffer full; 1 with ...", and returns the largest cause. With no unit,
 * it gives shares of `whole`.
 */
static size_t log_causes(struct buffer *line, const char *title, const struct cause_list *list,
			 const char *unit, uint64_t whole)
{
	const char *separator = ": ";
	size_t largest = list->size;

	buffer_append_string(line, title);
	for (size_t i = 0; i < list->size; i++) {
		if (!list->causes[i].label || !list->counts[i])
			continue;
		buffer_append_string(line, separator);
		if (unit)
			buffer_printf(line, "%" PRIu64 "%s", list->counts[i], unit);
		else
			append_share(line, list->counts[i], whole);
		buffer_printf(line, " %s", list->causes[i].phrase);
		separator = "; ";
		if (largest == list->size || list->counts[i] > list->counts[largest])
			largest = i;
	}
	log_line(line);
	return largest;
}

static void append_culprit(struct buffer *line, const struct culprit *culprit)
{
	if (culprit->pid)
		buffer_printf(line, "%s (pid %d)", culprit->name, culprit->pid);
	else
		buffer_append_string(line, culprit->name);
}

/* Waits have no rate. */
static const char *rate_cure(bool lacked_room, const struct mode_spec *mode)
{
	return lacked_room && mode->source == MODE_FROM_TIMER ? ", or lower --frequency" : "";
}

static void log_losses(struct buffer *line, const struct quality *quality,
		       const struct mode_spec *mode)
{
	struct cause_list list = causes_of_loss(quality);
	uint64_t lost = cause_list_total(&list);
	size_t cause;

	if (!lost)
		return;
	cause = log_causes(line, "lost", &list, mode->short_unit, quality->total);
	append_share(line, lost, quality->total);
	/* A warning, so that -q does not hide it. */
	if (!line->error)
		log_warning("%s of the profile is [lost]: %s%s", line->data,
			    list.causes[cause].cure, rate_cure(cause == LOSS_BUFFER_FULL, mode));
	buffer_resize(line, 0);
}

static const char *cure_for_jit_code(const struct culprit *culprit)
{
	if (culprit->has_stack_flag)
		return "there is no cure; a few of its runtime's stubs keep no frame pointer";
	if (culprit->runtime && culprit->runtime->stack_advice)
		return culprit->runtime->stack_advice;
	return "it is JIT code, so have its runtime keep frame pointers, if that has a flag for it";
}

static void log_truncations(struct buffer *line, const struct quality *quality,
			    const struct mode_spec *mode)
{
	struct cause_list list = causes_of_truncation(quality);
	const struct culprit *culprit;
	const char *cure;
	size_t cause;

	if (!cause_list_total(&list))
		return;
	cause = log_causes(line, "truncated", &list, mode->short_unit, quality->total);
	cure = list.causes[cause].cure;
	culprit = culprits_largest(&quality->truncators, cause);
	append_share(line, culprit ? culprit->value : list.counts[cause], quality->total);
	buffer_printf(line, " of stacks end %s", list.causes[cause].phrase);
	if (culprit) {
		buffer_append_string(line, ", in ");
		append_culprit(line, culprit);
		if (cause == STACK_NO_ROWS && culprit->pid)
			cure = cure_for_jit_code(culprit);
		else if (cause == STACK_NO_FILE && culprit->cure)
			cure = culprit->cure;
	}
	buffer_printf(line, ": %s%s", cure, rate_cure(cause == STACK_NO_SNAPSHOT, mode));
	log_line(line);
}

/* A frame counts for as much as its stack, which in microseconds makes sense only as a share. */
static void log_unnamed(struct buffer *line, const struct quality *quality,
			const struct mode_spec *mode, bool downloads)
{
	struct cause_list list = causes_of_unnamed(quality);
	uint64_t frames = cause_list_total(&list) + quality->frames[NAMED];
	const struct culprit *culprit;
	const char *cure;
	size_t cause;

	if (!cause_list_total(&list))
		return;
	cause = log_causes(line, "frames with no name", &list,
			   mode->is_time ? NULL : mode->short_unit, frames);
	if (cause == UNNAMED_RUNTIME)
		return;
	cure = list.causes[cause].cure;
	culprit = culprits_largest(&quality->unnamed, cause);
	append_share(line, culprit ? culprit->value : list.counts[cause], frames);
	if (culprit && culprit->runtime && culprit->runtime->has_no_map) {
		buffer_append_string(line, " of frames have no name in ");
		append_culprit(line, culprit);
		cure = culprit->runtime->map_advice;
	} else if (culprit && (cause == UNNAMED_JIT_NO_MAP || cause == UNNAMED_JIT_NOT_IN_MAP)) {
		buffer_append_string(line, " of frames are JIT code in ");
		append_culprit(line, culprit);
		buffer_printf(line, " %s /tmp/perf-%d.map",
			      cause == UNNAMED_JIT_NO_MAP ? "with no" : "that is not in",
			      culprit->inner_pid);
		if (culprit->runtime &&
		    (cause == UNNAMED_JIT_NO_MAP || culprit->runtime->map_is_snapshot))
			cure = culprit->runtime->map_advice;
	} else if (culprit) {
		buffer_append_string(line, " of frames have no name in ");
		append_culprit(line, culprit);
		cure = culprit->cure ? culprit->cure : cure;
	} else {
		buffer_printf(line, " of frames are %s", list.causes[cause].phrase);
	}
	buffer_printf(line, ": %s", cure);
	if (cause == UNNAMED_STRIPPED && cure == list.causes[cause].cure && !downloads)
		cause_append_download(line);
	log_line(line);
}

static void log_missing_runtime(struct buffer *line, const struct quality *quality,
				const struct culprit *culprit)
{
	const struct cause *cause = cause_of_runtime_fault(culprit->cause);

	append_share(line, culprit->value, quality->total);
	buffer_printf(line, " of stacks lack %s's frames %s, in ", culprit->runtime->name,
		      cause->phrase);
	append_culprit(line, culprit);
	buffer_printf(line, ": %s", cause->cure);
	log_line(line);
}

static void log_missing_runtimes(struct buffer *line, const struct quality *quality,
				 const struct mode_spec *mode)
{
	struct cause_list list = causes_of_missing_runtime(quality);
	const struct culprit *culprit;

	if (!cause_list_total(&list))
		return;
	culprit = culprits_largest(&quality->interpreters,
				   log_causes(line, "stacks that lack an interpreter's frames",
					      &list, mode->short_unit, quality->total));
	if (culprit && culprit->value > quality->total / 100)
		log_missing_runtime(line, quality, culprit);
}

/* Whether it is large, and neither it nor too many others were told of yet. */
static bool is_news(struct intern *told, const struct culprit *culprit, uint64_t least)
{
	char key[CULPRIT_NAME_SIZE + 64];
	uint32_t id;

	return culprit->value >= least && intern_count(told) < MAX_NEWS &&
	       !text_format(key, sizeof(key), "%u %s %s", culprit->cause,
			    culprit->runtime ? culprit->runtime->name : "", culprit->name) &&
	       intern_add(told, key, strlen(key), &id) > 0;
}

void summary_log_news(const struct quality *quality, const struct mode_spec *mode,
		      struct intern *told)
{
	uint64_t least = mode->is_time ? SECOND / MICROSECOND : FEWEST_FOR_NEWS;
	struct buffer line = { 0 };

	for (size_t i = 0; i < MAX_CULPRITS; i++) {
		const struct culprit *lacking = &quality->interpreters.items[i];
		const struct culprit *unnamed = &quality->unnamed.items[i];

		if (lacking->cause > RUNTIME_NO_THREAD && is_news(told, lacking, least))
			log_missing_runtime(&line, quality, lacking);
		if (unnamed->cause == UNNAMED_JIT_NO_MAP && is_news(told, unnamed, least))
			log_info("%s (pid %d) has frames with no name %s: %s", unnamed->name,
				 unnamed->pid, cause_of_unnamed(unnamed->cause)->phrase,
				 unnamed->runtime ? unnamed->runtime->map_advice :
						    cause_of_unnamed(unnamed->cause)->cure);
	}
	buffer_free(&line);
}

static void log_stale_map(const struct culprit *culprit)
{
	if (culprit->value >= FAR_APART)
		log_info(
			"the perf map of %s (pid %d) is a snapshot, taken %llu s apart from some of its samples, so code that was recompiled in between may be misnamed: write the map during a short profile",
			culprit->name, culprit->pid, culprit->value / SECOND);
}

void summary_log(const struct quality *quality, const struct mode_spec *mode, uint64_t duration,
		 bool on_some_cpus, bool downloads)
{
	struct cause_list lost = causes_of_loss(quality), truncated = causes_of_truncation(quality);
	struct cause_list unnamed = causes_of_unnamed(quality);
	const char *unit = mode->short_unit;
	uint64_t nameless = cause_list_total(&unnamed);
	struct buffer line = { 0 };

	buffer_printf(&line,
		      "%" PRIu64 " %s in %.1f s, %" PRIu64 "%s lost, %" PRIu64 "%s truncated, ",
		      quality->total, mode->in_summary, (double)duration / SECOND,
		      cause_list_total(&lost), unit, cause_list_total(&truncated), unit);
	if (nameless)
		append_share(&line, nameless, nameless + quality->frames[NAMED]);
	else
		buffer_append_string(&line, "0%");
	buffer_append_string(&line, " of frames with no name");
	log_line(&line);
	if (!quality->total && on_some_cpus)
		log_info("the target did not run on the CPUs of --cpus: add those that it may use");
	else if (!quality->total && mode->advice_if_empty)
		log_info("%s", mode->advice_if_empty);
	log_losses(&line, quality, mode);
	log_truncations(&line, quality, mode);
	log_unnamed(&line, quality, mode, downloads);
	log_missing_runtimes(&line, quality, mode);
	log_stale_map(&quality->stale_map);
	buffer_free(&line);
}

static bool matter(__u64 ticks, __u64 all)
{
	return ticks >= FEWEST_TICKS && ticks >= all / 10;
}

void summary_warn_of_ticks(const volatile struct bpf_shared *shared)
{
	__u64 all = shared->samples + shared->skipped_target_ticks;

	if (matter(shared->weighed_ticks, all))
		log_warning(
			"%llu of %llu ticks were missed because stacks took so long to walk, and are added to those stacks, so the profile shows the target as cprof slowed it: lower --frequency",
			shared->weighed_ticks, all);
	if (matter(shared->skipped_target_ticks, all))
		log_warning(
			"%llu of %llu ticks were missed while the target ran, so shares may be off: the timer was throttled or blocked, or the machine was paused; a lower --frequency may help",
			shared->skipped_target_ticks, all);
}

void summary_warn_of_missed(const volatile struct bpf_shared *shared)
{
	if (shared->missed_children)
		log_warning(
			"%llu descendants were not profiled, as there were too many at once: use --cgroup",
			shared->missed_children);
	if (shared->missed_threads)
		log_warning(
			"%llu waits were not timed, as there were too many threads: narrow the target",
			shared->missed_threads);
}
