#include "cli/query.h"

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "cli/gaps.h"
#include "format/input/input.h"
#include "format/read_error.h"
#include "profile/merge.h"
#include "profile/program_frames.h"

#define FIELD(name) offsetof(struct query, name)
#define CURE_FOR_NO_SAMPLES "profile something that is busy, or for longer"

const struct option_spec query_options[] = {
	{ "store", 0, OPTION_TEXT, FIELD(store_dir), "DIR", .once = true,
	  .help = "The history to read. Default " STORE_DEFAULT_DIR "." },
	{},
};

const struct option_spec query_range_options[] = {
	{ "since", 0, OPTION_TEXT, FIELD(since), "T", .help = "From T on." },
	{ "until", 0, OPTION_TEXT, FIELD(until), "T", .help = "Up to T." },
	{},
};

const struct option_spec query_file_options[] = {
	{ "sample-type", 0, OPTION_TEXT, FIELD(sample_type), "NAME", .once = true,
	  .help = "The values to read from a file that has several kinds: a sample type of pprof, or an event of perf." },
	{},
};

int query_prepare(struct query *query, const struct option_result *given,
		  const struct format *default_format)
{
	struct filter *filter = &query->selection.filter;
	struct view *view = &query->view;
	int status;

	/* Each file of a history needs the same few megabytes, which would be mapped anew each
	 * time. */
	(void)mallopt(M_MMAP_THRESHOLD, 8 * MIB);
	(void)mallopt(M_TRIM_THRESHOLD, 32 * MIB);
	view_settle(view, given, filter->stalls, default_format);
	if (view->modes != 1U << view->mode)
		return log_error(EXIT_USAGE,
				 "modes do not add up, so a query reads one: give --mode %s",
				 profile_mode_name(view->mode));
	view->options.filter = filter;
	query->text_mode = view->mode;
	if (option_source(given, "mode"))
		query->mode_source = "the query";
	if (!query->store_dir)
		query->store_dir = STORE_DEFAULT_DIR;
	/* The comm and the process are part of root frames and of warnings. */
	for (enum label label = 0; label < LABEL_PUBLIC_COUNT && !view->format->binary; label++)
		if (label != LABEL_COMM && label != LABEL_PROCESS &&
		    view->options.by != GROUP_LABEL + label)
			filter->merges |= 1U << label;
	status = selection_settle(&query->selection);
	if (!status && query->mode_source)
		status = view_check(view, view->mode);
	return status ?: naming_open(&query->naming);
}

static void warn_of_doubt(const char *text, uint64_t time, const struct time_doubt *doubt)
{
	struct time_text taken = time_parse_spell_with_zone(time);

	if (doubt->kind == TIME_LOOKS_LIKE_CLOCK)
		log_warning(
			"'%s' means that many seconds ago, which is %s: write a time of day with a colon, as in 03:10, or seconds as in 310s",
			text, taken.text);
	else if (doubt->kind == TIME_OCCURS_TWICE)
		log_warning(
			"'%s' occurs twice, as the clocks go back, and is taken for %s: for the other, give '%s'",
			text, taken.text, time_parse_spell_with_zone(doubt->other).text);
	else if (doubt->kind == TIME_SKIPPED)
		log_warning("'%s' does not occur, as the clocks go forward, and is taken for %s",
			    text, taken.text);
}

int query_parse_range(const char *since, const char *until, uint64_t now, struct time_range *range)
{
	const char *bad;
	int err = time_parse_range(since, until, now, range, &bad);

	warn_of_doubt(since, range->since, &range->since_doubt);
	warn_of_doubt(until, range->until, &range->until_doubt);
	if (err == -ERANGE)
		return log_error(
			EXIT_USAGE, "the range from %s to %s is empty: give the earlier time first",
			time_parse_spell(range->since).text, time_parse_spell(range->until).text);
	if (err)
		return log_error(EXIT_USAGE, "'%.200s' is no time: give one like " TIME_PARSE_FORMS,
				 bad);
	return 0;
}

int query_open_output(struct query *query)
{
	const char *path = query->view.path ? query->view.path : "-";

	(void)signal(SIGPIPE, SIG_IGN);
	(void)signal(SIGXFSZ, SIG_IGN);
	return output_sink_open(path, query->view.format, &query->sink) ? EXIT_FAILURE : 0;
}

static int settle_mode(struct query *query, const char *name, enum profile_mode mode)
{
	if (!query->mode_source) {
		query->mode_source = name;
		query->view.mode = mode;
	}
	if (mode == query->view.mode)
		return 0;
	return log_error(
		EXIT_FAILURE,
		"%s is in %s mode and %s in %s mode, which do not add up: give profiles of one mode (text is in cpu mode unless --mode says otherwise)",
		name, profile_mode_name(mode), query->mode_source,
		profile_mode_name(query->view.mode));
}

/* Text files hold none of these. */
static bool filters_labels_but_comm(const struct filter *filter)
{
	for (enum label label = 0; label < LABEL_COUNT; label++)
		if (label != LABEL_COMM && label != LABEL_PROCESS &&
		    filter_has_label(filter, label))
			return true;
	return false;
}

bool query_names_someone(const struct query *query)
{
	const struct filter *filter = &query->selection.filter;

	return filters_labels_but_comm(filter) || filter_has_label(filter, LABEL_COMM) ||
	       filter_has_label(filter, LABEL_PROCESS) || filter->pattern_texts[FILTER_GREP];
}

static const char *name_of(const char *path)
{
	return strcmp(path, "-") ? path : "standard input";
}

static int read_file(const struct query *query, const char *path, struct profile **profile)
{
	int fd =
		strcmp(path, "-") ? open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC) : dup(STDIN_FILENO);
	struct input_options options = { query->text_mode, query->view.no_offsets,
					 query->sample_type,
					 query->has_read_file ? &query->first_file : NULL };
	struct stat status;
	int err;

	if (fd < 0)
		return log_error(EXIT_FAILURE,
				 "can't read %s: %s; give a profile that you can read",
				 name_of(path), strerror(errno));
	if (!fstat(fd, &status) && S_ISDIR(status.st_mode))
		err = log_error(-EISDIR, "%s is a folder: to read a history, give it to --store",
				path);
	else
		err = input_read(fd, name_of(path), &options, profile);
	close(fd);
	return err ? EXIT_FAILURE : 0;
}

/* Takes the profile. */
static int add_profile(const struct query *query, struct profile *profile, struct profile **sum)
{
	struct filter filter = query->selection.filter;
	struct renamer *renamer = query->naming.renamer;
	int err = -ENOMEM;

	/* Warnings name a pid, and a file can't be read again for it. */
	filter.merges &= ~(1U << LABEL_PID);
	if (!*sum && !filter_is_set(&query->selection.filter) && !renamer) {
		*sum = profile;
		return 0;
	}
	if (!*sum)
		*sum = profile_new(query->view.mode);
	if (*sum)
		err = renamer ? renaming_merge(*sum, profile, &filter, renamer) :
				profile_merge(*sum, profile, &filter);
	if (err == -ENOMEM)
		read_error_log(err, NULL);
	else if (err == -EDOM)
		log_error(err, "%s and %s do not add up: give files of one unit",
			  unit_words(&profile_info(*sum)->unit, "samples").text,
			  unit_words(&profile_info(profile)->unit, "samples").text);
	else if (err)
		log_error(err, "can't sum the profiles: %s; give fewer at a time", strerror(-err));
	profile_free(profile);
	return err ? EXIT_FAILURE : 0;
}

static int refuse_empty_files(struct query *query, const char *name)
{
	if (!filter_is_set(&query->selection.filter))
		return log_error(EXIT_FAILURE, "there are no samples in %s: " CURE_FOR_NO_SAMPLES,
				 name);
	return selection_refuse(
		&query->selection, "no samples in %s match: loosen the filters%s", name,
		filters_labels_but_comm(&query->selection.filter) ?
			" (only pprof files hold pids, units and containers; perf script -F +pid holds pids)" :
			"");
}

int query_read_files(struct query *query, char *const *paths, size_t count,
		     struct store_result *result)
{
	for (size_t i = 0; i < count; i++) {
		struct profile *profile = NULL;
		int status = read_file(query, paths[i], &profile);

		if (!status && !query->has_read_file)
			query->first_file = *profile_info(profile);
		query->has_read_file = true;
		if (!status)
			status = settle_mode(query, name_of(paths[i]), profile_info(profile)->mode);
		if (status)
			profile_free(profile);
		else
			status = add_profile(query, profile, &result->profile);
		if (status)
			return status;
	}
	if (!profile_total(result->profile))
		return refuse_empty_files(query, count == 1 ? name_of(paths[0]) : "these files");
	return 0;
}

static int refuse_empty_history(const struct store_query *query)
{
	uint64_t start, end;

	for (enum profile_mode mode = 0; profile_mode_name(mode); mode++) {
		int err = store_scan_span(query->dir, mode, &start, &end);

		if (err && err != -ENODATA)
			return EXIT_FAILURE;
		if (!err)
			return log_error(
				EXIT_FAILURE,
				"no samples match: %s holds no %s profiles, but others from %s to %s; give --mode %s%s",
				query->dir, profile_mode_name(query->mode),
				time_parse_spell(start).text, time_parse_spell(end).text,
				profile_mode_name(mode),
				query->mode == PROFILE_OFFCPU ?
					", or record waits too with 'mode = cpu,offcpu' in cprof.conf" :
					"");
	}
	return log_error(
		EXIT_FAILURE,
		"no samples match: the history in %s is empty; start cprof.service, or run 'cprof --store %s'",
		query->dir, query->dir);
}

static const char *cure_for_no_match(const struct store_query *query)
{
	if (!query->since && query->until == NEVER)
		return filter_is_set(query->filter) ? "loosen the filters" : CURE_FOR_NO_SAMPLES;
	return filter_is_set(query->filter) ? "widen the range, or loosen the filters" :
					      "widen the range";
}

int query_refuse_empty(struct query *asked, const struct store_query *query)
{
	uint64_t start, end;
	int err = store_scan_span(query->dir, query->mode, &start, &end);

	if (err)
		return err == -ENODATA ? refuse_empty_history(query) : EXIT_FAILURE;
	return selection_refuse(
		&asked->selection, "no samples match%s%s%s%s: the history in %s holds %s to %s; %s",
		query->since ? " since " : "",
		query->since ? time_parse_spell(query->since).text : "",
		query->until != NEVER ? " until " : "",
		query->until != NEVER ? time_parse_spell(query->until).text : "", query->dir,
		time_parse_spell(start).text, time_parse_spell(end).text, cure_for_no_match(query));
}

void query_warn_of_late_start(const struct store_query *query, const struct store_notes *notes,
			      const struct profile_info *first)
{
	if (!query->since || first->start / SECOND <= query->since / SECOND)
		return;
	if (!notes->has_earlier)
		log_warning("the range starts at %s, but the history in %s reaches back only to %s",
			    time_parse_spell(query->since).text, query->dir,
			    time_parse_spell(first->start).text);
	/* A shorter gap may be the end of an interval that belongs to the range before. */
	else if (first->start - query->since > MAX(first->duration, MINUTE))
		log_warning("the range starts at %s, but the history in %s has a gap until %s",
			    time_parse_spell(query->since).text, query->dir,
			    time_parse_spell(first->start).text);
}

static bool shows_offsets(const struct view *view)
{
	return view->format->binary || (view->format == format_at(0) && !view->no_offsets);
}

int query_read_history(struct query *query, const struct time_range *range,
		       struct store_result *result)
{
	const struct store_query request = {
		.dir = query->store_dir,
		.mode = query->view.mode,
		.since = range->since,
		.until = range->until,
		.filter = &query->selection.filter,
		.detail = shows_offsets(&query->view) ? DETAIL_OFFSETS : DETAIL_FUNCTIONS,
		.is_sum = query->is_diff || query->view.format != format_by_name("html"),
		.renamer = query->naming.renamer,
	};

	if (query->sample_type && !query->has_read_file)
		return log_error(
			EXIT_USAGE,
			"--sample-type is for files: choose what to read from a history with --mode");
	page_source_free(&query->history);
	if (settle_mode(query, "the history", request.mode) ||
	    (request.is_sum ? store_query_run(&request, result) :
			      page_source_read(&request, &query->history, result)))
		return EXIT_FAILURE;
	naming_append_options(&query->history.naming, &query->naming);
	store_scan_tell_losses(&request, &result->notes);
	if (!profile_total(result->profile))
		return query_refuse_empty(query, &request);
	if (result->mixes_rates)
		log_warning(
			"the sampling rate changes within this range, so what ran at the higher rate counts too much: give a range with one rate");
	query_warn_of_late_start(
		&request, &result->notes,
		&(struct profile_info){ .start = result->timeline.items[0].start,
					.duration = result->timeline.items[0].duration });
	return 0;
}

void query_warn_of_waits(const struct query *query, const struct profile *profile)
{
	if (query->selection.census.has_refused_crowd)
		log_warning(
			"some idle threads of this process were stored as one, so their time may be missing here: see them with --by thread");
	if (query->view.wakers && !profile_has_wakers(profile))
		log_warning("these samples have no wakers: record them with --wakers");
}

static bool has_lines(const struct profile *profile)
{
	for (uint32_t id = 0; id < profile_frame_count(profile); id++)
		if (profile_frame(profile, id)->line)
			return true;
	return false;
}

int query_write(struct query *query, const struct profile *before,
		const struct store_result *result)
{
	const struct store_query history = {
		query->store_dir,	    query->view.mode, .filter = &query->selection.filter,
		.detail = DETAIL_FUNCTIONS, .is_quiet = true, .renamer = query->naming.renamer
	};
	struct format_options options = query->view.options;
	int err = view_check(&query->view, query->view.mode);

	if (err)
		return err;
	if (before)
		gaps_warn(before, &history);
	gaps_warn(result->profile, &history);
	query_warn_of_waits(query, result->profile);
	if (options.frames == FRAMES_PROGRAM && (program_frames_lack_files(result->profile) ||
						 (before && program_frames_lack_files(before))))
		log_warning(
			"--frames program hides nothing in text, which does not tell the files of frames: give a history or a pprof file");
	if (query->naming.lines && !query->naming.renamer && !has_lines(result->profile))
		log_warning(
			"these samples were recorded without lines: to add them, give --debuginfod or --debug-dir too");
	if (result->timed) {
		options.timed = result->timed;
		options.history = &query->history;
	}
	err = output_sink_write(query->sink, &options, before, result->profile);
	return err && err != -EPIPE ? EXIT_FAILURE : 0;
}

void query_free(struct query *query)
{
	output_sink_close(query->sink);
	naming_close(&query->naming);
	selection_free(&query->selection);
	page_source_free(&query->history);
}
