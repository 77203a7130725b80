#include "push/round.h"

const struct series *round_find_next(const struct series_list *list, struct position *position)
{
	size_t first = array_count_while(series, &list->series, series->end <= position->stacks);

	for (size_t i = first; i < list->series.count; i++) {
		const struct series *series = &list->series.items[i];

		if (position->stacks == series->start)
			position->parts = 0;
		if (!(position->done & 1))
			return series;
		position->stacks = series->end;
		position->done >>= 1;
	}
	return NULL;
}

int round_make(struct round *round, const struct consignment *consignment,
	       const struct series *series, const struct position *position, uint64_t room)
{
	const struct series_list *list = &consignment->list;
	size_t left = list->series.items + list->series.count - series;
	struct position at = *position;

	*round = (struct round){ 0 };
	for (size_t place = 0; place < MIN(left, CLIENT_MAX_POSTS); place++) {
		struct parcel parcel = { .series = &series[place], .place = place };
		int err;

		if (position->done >> place & 1)
			continue;
		if (place) {
			at.stacks = parcel.series->start;
			at.parts = 0;
		}
		err = request_make(&parcel.request, consignment, parcel.series, &at);
		if (err || (place && (at.stacks + parcel.request.stacks < parcel.series->end ||
				      parcel.request.is_too_large))) {
			buffer_free(&parcel.request.body);
			return err;
		}
		round->parcels[round->count++] = parcel;
		round->unpacked += parcel.request.unpacked;
		if (round->unpacked >= room)
			break;
	}
	return 0;
}

void round_settle(const struct parcel *parcel, struct position *position)
{
	if (parcel->place || position->stacks + parcel->request.stacks == parcel->series->end) {
		position->done |= 1U << parcel->place;
	} else {
		position->stacks += parcel->request.stacks;
		position->parts++;
	}
}

void round_free(struct round *round)
{
	for (size_t i = 0; i < round->count; i++)
		buffer_free(&round->parcels[i].request.body);
}
