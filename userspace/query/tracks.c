#include "query/tracks.h"

#include <errno.h>

#include "format/read_error.h"

#define AHEAD 6

static int add_cell(struct tracks *tracks, const struct profile_info *info)
{
	struct cell cell = { info->start, info->start + info->duration,
			     profile_recorded_time(info) ?: 1, profile_value_time(info) };
	struct cell *last =
		tracks->cells.count ? &tracks->cells.items[tracks->cells.count - 1] : NULL;

	if (!tracks->cells.count || last->recorded >= tracks->shortest ||
	    last->value_time != cell.value_time || cell.start < last->start ||
	    cell.start > last->end + tracks->shortest)
		return array_push(&tracks->cells, cell);
	last->end = MAX(last->end, cell.end);
	last->recorded += cell.recorded;
	return 0;
}

static struct track *find_track(struct tracks *tracks, const struct sample *sample)
{
	uint32_t root = tracks->roots.ids.items[sample->labels];
	uint64_t key = (uint64_t)root << 32 | sample->stack;
	uint32_t *first = &tracks->firsts.items[sample->stack];
	uintptr_t place = *first;

	if (place && tracks->all.items[place - 1].root != root)
		place = (uintptr_t)table_get(&tracks->others, key);
	if (!place) {
		place = tracks->all.count + 1;
		if (array_push(&tracks->all,
			       (struct track){ .root = root, .stack = sample->stack }) ||
		    (*first && table_put(&tracks->others, key, (void *)place)))
			return NULL;
		*first = *first ?: place;
	}
	return &tracks->all.items[place - 1];
}

static int add_sample(struct tracks *tracks, const struct sample *sample, float unit)
{
	struct track *track = find_track(tracks, sample);
	uint32_t cell = tracks->cells.count - 1;

	if (!track)
		return -ENOMEM;
	buffer_append_uleb(&track->bytes, (uint64_t)(cell - track->last_cell) << 2 |
						  (sample->labels != track->last_labels) << 1 |
						  (sample->value != 1));
	if (sample->labels != track->last_labels)
		buffer_append_uleb(&track->bytes, sample->labels);
	if (sample->value != 1)
		buffer_append_uleb(&track->bytes, sample->value);
	track->last_value = (cell == track->last_cell ? track->last_value : 0) + sample->value;
	track->peak = MAX(track->peak, (float)track->last_value * unit);
	track->last_cell = cell;
	track->last_labels = sample->labels;
	return track->bytes.error;
}

/* Asks for the memory that later samples will need: the track, and then its end. */
static void look_ahead(const struct tracks *tracks, const struct sample *samples, size_t count)
{
	uint32_t far = count > 2 * AHEAD ? tracks->firsts.items[samples[2 * AHEAD].stack] : 0;
	uint32_t near = count > AHEAD ? tracks->firsts.items[samples[AHEAD].stack] : 0;

	if (far)
		__builtin_prefetch(&tracks->all.items[far - 1].bytes);
	if (near)
		__builtin_prefetch(tracks->all.items[near - 1].bytes.data +
				   tracks->all.items[near - 1].bytes.size);
}

static int take_interval(void *context, const struct profile_interval *interval)
{
	struct tracks *tracks = context;
	int err = roots_catch_up(&tracks->roots, tracks->profile) ?:
								    add_cell(tracks, &interval->info);

	while (!err && tracks->firsts.count < profile_stack_count(tracks->profile))
		err = array_push(&tracks->firsts, 0);
	tracks->host = interval->info.host;
	for (size_t i = 0; !err && i < interval->count; i++) {
		const struct cell *cell = &tracks->cells.items[tracks->cells.count - 1];

		look_ahead(tracks, &interval->samples[i], interval->count - i);
		err = add_sample(tracks, &interval->samples[i],
				 (float)cell->value_time / (float)cell->recorded);
	}
	return err;
}

int tracks_read(struct tracks *tracks, const struct store_query *query)
{
	int err;

	tracks->profile = profile_new(query->mode);
	if (!tracks->profile)
		return read_error_log(-ENOMEM, query->dir);
	err = store_scan(query, tracks->profile, take_interval, tracks, &tracks->notes);
	array_free(&tracks->firsts);
	table_free(&tracks->others);
	return err;
}

void tracks_free(struct tracks *tracks)
{
	roots_free(&tracks->roots);
	profile_free(tracks->profile);
	array_free(&tracks->cells);
	array_for_each(track, &tracks->all)
		buffer_free(&track->bytes);
	array_free(&tracks->all);
}
