#include "store/store_scan.h"

#include <errno.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/options/time_parse.h"
#include "format/read_error.h"
#include "store/summarizer.h"
#include "store/summary.h"

#define PROGRESS_DELAY (500 * MILLISECOND)
#define PROGRESS_STEP (100 * MILLISECOND)

struct scan {
	const char *dir;
	int dir_fd;
	struct segment_list list;
	struct reading reading;
	struct store_notes *notes;
	bool is_quiet; /* about what can't be read */
	bool makes_summaries;
	uint64_t next_progress;
};

static bool is_in_range(const struct scan *scan, const struct segment *segment)
{
	return segment->start.wall < scan->reading.until &&
	       segment_time_limit(segment) > scan->reading.since;
}

/* After these, the reading may have taken some of the intervals. */
static bool is_fatal(int err)
{
	return err == -ENOMEM || err == -EOVERFLOW;
}

static int make_cache(struct scan *scan, const struct segment *segment, enum segment_file target)
{
	struct summarizer summarizer;
	int err;

	if (!scan->makes_summaries)
		return -EROFS;
	err = summarizer_open(&summarizer, scan->dir_fd, scan->dir, &scan->list, segment, target);
	err = err ?: summarizer_run(&summarizer) ?: summarizer_commit(&summarizer, scan->dir_fd);
	summarizer_close(&summarizer);
	/* Each further try would cost the time of a segment. */
	if (err == -ENOSPC || err == -EDQUOT || err == -EFBIG || err == -EPERM || err == -ENOMEM)
		scan->makes_summaries = false;
	return err;
}

/* `day` is NULL for the summary of the segment alone. */
static int read_summary(struct scan *scan, const struct segment *segment, const struct day *day,
			struct damage *damage)
{
	struct store_notes *notes = scan->notes;
	struct summary_findings findings = { 0 };
	struct summary_file file;
	int err = day ? day_open(day, scan->dir_fd, &file) :
			summary_open(&file, scan->dir_fd, segment);

	err = err ?: summary_read(&file, &scan->reading, &findings);
	file_close(&file.fd);
	*damage = findings.damage;
	if (!err && findings.end && segment_level(segment)) {
		notes->coarse_start = MIN(notes->coarse_start ?: NEVER, findings.start);
		notes->coarse_end = MAX(notes->coarse_end, findings.end);
		notes->coarse_level = MAX(notes->coarse_level, segment_level(segment));
		if (segment_level(segment) >= SUMMARY_FIRST_FOLDED)
			notes->folded_end = MAX(notes->folded_end, findings.end);
	}
	return err;
}

static int read_segment(struct scan *scan, struct segment_reader *reader, struct damage *damage)
{
	int err = -ENOENT;

	if (scan->reading.detail < DETAIL_OFFSETS) {
		err = read_summary(scan, &reader->segment, NULL, damage);
		if (err && !is_fatal(err) && !make_cache(scan, &reader->segment, SEGMENT_SUMMARY))
			err = read_summary(scan, &reader->segment, NULL, damage);
	}
	return !err || is_fatal(err) ? err : segment_reader_read(reader, &scan->reading, damage);
}

static int read_coarse(struct scan *scan, struct segment_reader *reader, struct damage *damage)
{
	int err = read_summary(scan, &reader->segment, NULL, damage);

	if (err == -EBADMSG && !scan->is_quiet)
		log_warning("%s is damaged, so its samples are missing", reader->path);
	if (err == -EPROTONOSUPPORT && !scan->is_quiet)
		return log_error(
			-ECANCELED,
			"%s is no summary of version %d, which this cprof reads: use a newer cprof",
			reader->path, SUMMARY_VERSION);
	if (err)
		damage->error = 0;
	return err == -EBADMSG ? 0 : err;
}

/* A writer puts the next level in place before it deletes a file, so one of them is there. */
static int scan_segment(struct scan *scan, struct segment segment)
{
	int err = -ENOENT;

	for (unsigned int level = segment_level(&segment); err == -ENOENT && level < SEGMENT_LEVELS;
	     level++) {
		struct segment_reader reader;
		struct damage damage = { 0 };

		segment.files = 1U << level;
		err = segment_reader_open(&reader, scan->dir_fd, scan->dir, &segment) ?:
			      (level ? read_coarse : read_segment)(scan, &reader, &damage);
		if (scan->is_quiet && (err == -EPROTONOSUPPORT || pprof_decoder_is_damage(err)))
			err = 0;
		else if (err && err != -ENOENT && err != -ECANCELED)
			err = segment_reader_log(&reader, err);
		else if (damage.error && !scan->is_quiet)
			pprof_decoder_warn_of_damage(damage.error, reader.path, damage.good_size);
		segment_reader_close(&reader);
	}
	return err == -ENOENT ? 0 : err;
}

static void show_progress(struct scan *scan, const struct segment *segment)
{
	size_t done = 0, count = 0;

	if (clock_monotonic() < scan->next_progress)
		return;
	scan->next_progress = clock_monotonic() + PROGRESS_STEP;
	array_for_each(other, &scan->list.segments) {
		count += is_in_range(scan, other);
		done += is_in_range(scan, other) && other < segment;
	}
	log_progress("reading the history: %zu of %zu segments, %zu%%", done, count,
		     100 * done / MAX(count, 1));
}

/* Returns how many segments the sum of a day has stood for, or a logged error. */
static int scan_day(struct scan *scan, const struct segment *first)
{
	struct day day = day_at(&scan->list, first);
	struct damage damage;
	int err;

	if (!day.count || day.start < scan->reading.since || day.end > scan->reading.until)
		return 0;
	err = read_summary(scan, first, &day, &damage);
	if (err && !is_fatal(err)) {
		for (const struct segment *segment = first; segment < first + day.count;
		     segment++) {
			show_progress(scan, segment);
			if (!segment_level(segment) && !summary_is_fresh(scan->dir_fd, segment) &&
			    make_cache(scan, segment, SEGMENT_SUMMARY))
				return 0;
		}
		if (!make_cache(scan, first, SEGMENT_DAY))
			err = read_summary(scan, first, &day, &damage);
	}
	if (is_fatal(err))
		return read_error_log(err, scan->dir);
	return err ? 0 : (int)day.count;
}

static int open_scan(struct scan *scan, enum profile_mode mode)
{
	size_t count = 0;
	int err;

	scan->dir_fd = segment_reader_open_dir(scan->dir);
	if (scan->dir_fd < 0)
		return scan->dir_fd;
	err = segment_list_read_all(scan->dir_fd, mode, &scan->list);
	array_for_each(segment, &scan->list.segments)
		if (segment_level(segment) < SEGMENT_LEVELS)
			scan->list.segments.items[count++] = *segment;
	scan->list.segments.count = count;
	return err ? read_error_log(err, scan->dir) : 0;
}

static void close_scan(struct scan *scan)
{
	matcher_free(&scan->reading.matcher);
	array_free(&scan->list.segments);
	file_close(&scan->dir_fd);
}

static int scan_range(const struct store_query *query, struct profile *profile,
		      int (*take)(void *context, const struct profile_interval *interval),
		      void *context, struct store_notes *notes)
{
	struct scan scan = {
		.dir = query->dir,
		.reading = { query->since, query->until, query->detail, profile,
			     .matcher = { .filter = query->filter, .profile = profile },
			     .take = take, .context = context },
		.notes = notes,
		.is_quiet = query->is_quiet,
		.makes_summaries = true,
		.next_progress = clock_monotonic() + PROGRESS_DELAY,
	};
	bool takes_days = query->is_sum && query->detail == DETAIL_FUNCTIONS &&
			  day_suits(query->filter, query->mode);
	int err = open_scan(&scan, query->mode);

	for (size_t i = 0; !err && i < scan.list.segments.count; i++) {
		const struct segment *segment = &scan.list.segments.items[i];
		int count;

		notes->has_earlier |= segment->start.wall < query->since;
		if (!is_in_range(&scan, segment))
			continue;
		show_progress(&scan, segment);
		count = takes_days ? scan_day(&scan, segment) : 0;
		err = count ? MIN(count, 0) : scan_segment(&scan, *segment);
		i += MAX(count, 1) - 1;
	}
	log_progress_clear();
	close_scan(&scan);
	return err;
}

struct counted {
	int (*take)(void *context, const struct profile_interval *interval);
	void *context;
	struct renaming *renaming; /* or NULL */
	size_t intervals;
};

static int take_counted(void *context, const struct profile_interval *stored)
{
	struct counted *counted = context;
	struct profile_interval interval = *stored;
	int err = counted->renaming ? renaming_apply(counted->renaming, &interval) : 0;

	counted->intervals++;
	return err ?: counted->take(counted->context, &interval);
}

int store_scan(const struct store_query *query, struct profile *profile,
	       int (*take)(void *context, const struct profile_interval *interval), void *context,
	       struct store_notes *notes)
{
	struct counted counted = { .take = take, .context = context };
	struct store_query stored = *query;
	struct renaming renaming;
	int err;

	/* A summary has no offsets, and so does not tell the instruction. */
	if (query->renamer && (query->detail || filter_reads_stacks(query->filter))) {
		renaming_start(&renaming, query->renamer, profile, query->filter, query->detail);
		counted.renaming = &renaming;
		stored.filter = &renaming.first;
		stored.detail = DETAIL_OFFSETS;
	}
	err = scan_range(&stored, profile, take_counted, &counted, notes);
	if (!err && !counted.intervals && notes->coarse_level >= 2) {
		notes->was_widened = true;
		stored.since = notes->coarse_start;
		stored.until = notes->coarse_end;
		err = scan_range(&stored, profile, take_counted, &counted, notes);
	}
	if (counted.renaming)
		renaming_end(&renaming);
	return err;
}

void store_scan_tell_losses(const struct store_query *query, const struct store_notes *notes)
{
	enum profile_detail read = query->detail || filter_reads_stacks(query->filter);
	struct buffer losses = { 0 };

	summary_append_losses(&losses, notes->coarse_level, query->mode, read);
	if (notes->coarse_level && read && query->mode == PROFILE_CPU && query->renamer &&
	    query->renamer->adds_lines)
		log_warning(
			"the history up to %s has no offsets left, so no lines can be added to it",
			time_parse_spell(notes->coarse_end).text);
	if (notes->was_widened)
		buffer_append_string(&losses, "; so all of that time stands for the range");
	/* At the first level, most answers are still exact. */
	if (losses.size)
		(notes->coarse_level > 1 || query->detail == DETAIL_OFFSETS ? log_warning :
									      log_info)(
			"the history from %s to %s was made coarser to fit --retain-size: %s has lost %s",
			time_parse_spell(notes->coarse_start).text,
			time_parse_spell(notes->coarse_end).text,
			notes->coarse_level > 1 ? "its oldest part" : "it", losses.data);
	buffer_free(&losses);
}

static int widen_span(void *span, const struct profile_interval *interval)
{
	uint64_t *ends = span;

	ends[0] = MIN(ends[0], interval->info.start);
	ends[1] = MAX(ends[1], interval->info.start + interval->info.duration);
	ends[2]++;
	return 0;
}

static int compare_starts(const void *a, const void *b)
{
	const struct segment *left = a, *right = b;

	return COMPARE(left->start.wall, right->start.wall) ?:
		       COMPARE(left->sequence, right->sequence);
}

int store_scan_span(const char *dir, enum profile_mode mode, uint64_t *start, uint64_t *end)
{
	uint64_t span[] = { NEVER, 0, 0 }; /* with the number of intervals */
	struct scan scan = {
		.dir = dir,
		.reading = { .until = NEVER,
			     .profile = profile_new(mode),
			     .take = widen_span,
			     .context = span },
		.notes = &(struct store_notes){ 0 },
		.is_quiet = true,
	};
	int err = open_scan(&scan, mode) ?: scan.reading.profile ? 0 : read_error_log(-ENOMEM, dir);
	size_t first = 0, last = scan.list.segments.count;

	array_sort(&scan.list.segments, compare_starts);
	while (!err && !span[2] && first < last)
		err = scan_segment(&scan, scan.list.segments.items[first++]);
	for (uint64_t count = span[2]; !err && span[2] == count && first < last;)
		err = scan_segment(&scan, scan.list.segments.items[--last]);
	profile_free(scan.reading.profile);
	close_scan(&scan);
	*start = span[0];
	*end = span[1];
	return err ?: span[2] ? 0 : -ENODATA;
}
