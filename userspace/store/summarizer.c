#include "store/summarizer.h"

#include <errno.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "profile/merge.h"

/* Caches leave so much of a disk free, or a twentieth if that is less. */
#define RESERVE (256 * MIB)

struct filling {
	struct summary summary;
	unsigned int level;
	const struct day *day;
	uint64_t total;
	ARRAY(size_t) places; /* by labels: where they were last put in the load, from 1 */
};

/* The summary gets the owner and the permissions of its source, as far as that is allowed. */
static void make_private(int fd, const struct stat *source)
{
	mode_t mode = source->st_mode & (S_IRUSR | S_IWUSR | S_IRGRP | S_IROTH);

	if (fchown(fd, source->st_uid, source->st_gid) && fchown(fd, -1, source->st_gid))
		mode &= ~(S_IRGRP | S_IROTH);
	(void)fchmod(fd, mode);
}

static bool has_room_for_cache(int dir_fd, uint64_t size)
{
	struct statvfs disk;

	return fstatvfs(dir_fd, &disk) || !disk.f_blocks ||
	       disk.f_bavail * disk.f_frsize >
		       size + MIN(disk.f_blocks * disk.f_frsize / 20, RESERVE);
}

static int open_day(struct summarizer *summarizer, int dir_fd)
{
	int err = summarizer->day.count ? 0 : -ENOENT;

	for (size_t i = 0; !err && i < summarizer->day.count; i++) {
		struct summary_file file;

		err = summary_open(&file, dir_fd, &summarizer->day.first[i]);
		summarizer->fds[summarizer->fd_count++] = file.fd;
	}
	return err;
}

int summarizer_open(struct summarizer *summarizer, int dir_fd, const char *dir,
		    const struct segment_list *list, const struct segment *segment,
		    enum segment_file target)
{
	int err;

	*summarizer = (struct summarizer){ .target = target,
					   .fd_count = 2,
					   .out = { -1, -1, "" },
					   .name = segment_file_name(segment, target) };
	err = segment_reader_open(&summarizer->source, dir_fd, dir, segment);
	if (!err && segment_is_growing(summarizer->source.fd))
		err = -EBUSY;
	if (!err && fstat(summarizer->source.fd, &summarizer->status))
		err = -errno;
	if (!err && target >= SEGMENT_LEVELS &&
	    !has_room_for_cache(dir_fd, summarizer->status.st_size))
		err = -ENOSPC;
	err = err ?: atomic_file_open_at(&summarizer->out, dir_fd, summarizer->name.text);
	if (err)
		return err;
	make_private(summarizer->out.fd, &summarizer->status);
	summarizer->fds[0] = summarizer->source.fd;
	summarizer->fds[1] = summarizer->out.fd;
	if (target != SEGMENT_DAY)
		return 0;
	summarizer->day = day_at(list, segment);
	return open_day(summarizer, dir_fd);
}

/* Starts a row, unless the interval lies in the same step of time as the last. */
static int add_row(struct summary_table *table, const struct profile_info *info, uint64_t step)
{
	struct profile_info *last =
		table->rows.count ? &table->rows.items[table->rows.count - 1].info : NULL;

	if (!table->rows.count || !step ||
	    reading_middle(last) / step != reading_middle(info) / step)
		return array_push(&table->rows,
				  (struct summary_row){ *info, table->samples.count });
	profile_info_widen(last, info);
	return 0;
}

static int take_load(void *context, const struct profile_interval *interval)
{
	struct filling *filling = context;
	struct summary_table *table = &filling->summary.load;
	size_t start = table->samples.count;
	int err = add_row(table, &interval->info, summary_step(filling->level, DETAIL_LOAD));

	while (!err && filling->places.count < profile_labels_count(filling->summary.profile))
		err = array_push(&filling->places, 0);
	for (size_t i = 0; !err && i < interval->count; i++) {
		const struct sample *sample = &interval->samples[i];
		size_t *place = &filling->places.items[sample->labels];

		if (sample->value > INT64_MAX - filling->total)
			return -EOVERFLOW;
		filling->total += sample->value;
		if (*place > start) {
			table->samples.items[*place - 1].value += sample->value;
			table->samples.items[*place - 1].waits += sample->waits;
		} else {
			err = array_push(&table->samples, *sample);
			*place = table->samples.count;
		}
	}
	if (!err)
		table->rows.items[table->rows.count - 1].end = table->samples.count;
	return err;
}

static int take_samples(void *context, const struct profile_interval *interval)
{
	struct filling *filling = context;
	struct summary_table *table = &filling->summary.samples;
	int err = add_row(table, &interval->info, summary_step(filling->level, DETAIL_FUNCTIONS));

	for (size_t i = 0; !err && i < interval->count; i++)
		err = array_push(&table->samples, interval->samples[i]);
	if (!err)
		table->rows.items[table->rows.count - 1].end = table->samples.count;
	return err;
}

static int take_both(void *context, const struct profile_interval *interval)
{
	return take_load(context, interval) ?: take_samples(context, interval);
}

/* The sum goes into the profile. A query takes the period and the host from the first interval. */
static int take_of_day(void *context, const struct profile_interval *interval)
{
	struct filling *filling = context;
	struct summary_table *table = &filling->summary.samples;
	const struct profile_info *info = &interval->info;
	const struct profile_info *first = table->rows.count ? &table->rows.items[0].info : info;

	if (info->period != first->period || info->host != first->host ||
	    reading_middle(info) - filling->day->start >= DAY)
		return -ERANGE;
	return add_row(table, info, 0) ?: profile_add_interval(filling->summary.profile, interval);
}

static int read_summary(int fd, struct reading *reading, struct damage *damage)
{
	struct summary_findings findings = { 0 };
	struct summary_file file = { .fd = fd };
	int err = summary_check(&file, NULL) ?: summary_read(&file, reading, &findings);

	*damage = findings.damage;
	return err;
}

static int read_coarse(int fd, struct reading *reading, struct damage *damage)
{
	int err;

	reading->take = take_samples;
	err = read_summary(fd, reading, damage);
	reading->detail = DETAIL_LOAD;
	reading->take = take_load;
	return err ?: read_summary(fd, reading, damage);
}

/* Every interval has a row, and the first has all the samples. */
static int read_day(const struct summarizer *summarizer, struct reading *reading,
		    struct summary *summary)
{
	const struct filter filter = { .merges = DAY_MERGES };
	const struct sample *samples;
	size_t count;
	int err = 0;

	reading->take = take_of_day;
	reading->matcher = (struct matcher){ .filter = &filter, .profile = summary->profile };
	for (size_t i = 2; !err && i < summarizer->fd_count; i++)
		err = read_summary(summarizer->fds[i], reading, &summary->damage) ?:
			      summary->damage.error;
	reading->matcher.filter = NULL;
	samples = profile_samples(summary->profile, &count);
	for (size_t i = 0; !err && i < count; i++)
		err = array_push(&summary->samples.samples, samples[i]);
	array_for_each(row, &summary->samples.rows)
		row->end = count;
	return err;
}

int summarizer_run(void *context)
{
	struct summarizer *summarizer = context;
	struct segment_reader *source = &summarizer->source;
	struct summary_origin origin = { summarizer->status.st_size,
					 file_modified(&summarizer->status), 0 };
	struct filling filling = {
		.summary.profile = profile_new(source->segment.mode),
		.level = summarizer->target < SEGMENT_LEVELS ? summarizer->target : 1,
		.day = &summarizer->day,
	};
	struct summary *summary = &filling.summary;
	struct reading reading = { .until = NEVER,
				   .detail = DETAIL_FUNCTIONS,
				   .profile = summary->profile,
				   .take = take_both,
				   .context = &filling };
	int err;

	if (!summary->profile)
		return -ENOMEM;
	if (summarizer->target == SEGMENT_DAY)
		err = read_day(summarizer, &reading, summary);
	else if (segment_level(&source->segment))
		err = read_coarse(source->fd, &reading, &summary->damage);
	else
		err = segment_reader_read(source, &reading, &summary->damage);
	err = err ?: summary_coarsen(summary, filling.level);
	err = err   ?:
		      summary_write(summary,
				    summarizer->day.count ? &summarizer->day.origin : &origin,
				    summarizer->out.fd);
	profile_free(summary->profile);
	array_free(&summary->load.rows);
	array_free(&summary->load.samples);
	array_free(&summary->samples.rows);
	array_free(&summary->samples.samples);
	array_free(&filling.places);
	return err;
}

int summarizer_commit(struct summarizer *summarizer, int dir_fd)
{
	/* Retention takes a segment's age from the time of its last write. */
	const struct timespec times[] = { { .tv_nsec = UTIME_OMIT }, summarizer->status.st_mtim };
	bool is_cache = summarizer->target >= SEGMENT_LEVELS;
	int err;

	if (futimens(summarizer->out.fd, times) && !is_cache)
		return -errno;
	err = atomic_file_commit(&summarizer->out, summarizer->name.text,
				 is_cache ? 0 : ATOMIC_FILE_SYNC);
	if (!err && !is_cache && fsync(dir_fd) && errno != EINVAL)
		return -errno;
	return err;
}

void summarizer_close(struct summarizer *summarizer)
{
	while (summarizer->fd_count > 2)
		file_close(&summarizer->fds[--summarizer->fd_count]);
	segment_reader_close(&summarizer->source);
	atomic_file_close(&summarizer->out);
}
