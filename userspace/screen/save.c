/* Saves the range that is shown as a page, with the filters in force. */
#include <sys/stat.h>
#include <time.h>

#include "base/text.h"
#include "output/output_sink.h"
#include "screen/state.h"
#include "screen/terminal.h"

#define NAME_SIZE 64

static void find_free_name(char name[NAME_SIZE])
{
	char stem[NAME_SIZE / 2];
	struct tm local;

	(void)strftime(stem, sizeof(stem), "cprof-%Y%m%d-%H%M%S",
		       localtime_r(&(time_t){ time(NULL) }, &local));
	for (int number = 1; number == 1 || !lstat(name, &(struct stat){ 0 }); number++)
		(void)text_format(name, NAME_SIZE, number > 1 ? "%s-%d.html" : "%s.html", stem,
				  number);
}

static int save_intervals(const struct screen *screen, struct format_options options,
			  const char *name)
{
	struct timed_samples timed = { 0 };
	struct output_sink *sink = NULL;
	struct profile *sum = NULL;
	int err;

	options.timed = screen->config->live ? &timed : NULL;
	err = source_sum(screen->config->source, options.filter, screen->contents.range,
			 options.timed ? &timed : NULL, &sum);
	/* A pause can outlast the intervals that it shows. */
	if (!err && profile_total(sum) != profile_total(screen->contents.sum))
		options.timed = NULL;
	err = err ?: output_sink_open(name, format_by_name("html"), &sink);
	err = err   ?:
		      output_sink_write(sink, &options, NULL,
					options.timed ? sum : screen->contents.sum);
	output_sink_close(sink);
	timed_samples_free(&timed);
	profile_free(sum);
	return err;
}

void save_page(struct screen *screen)
{
	const struct screen_config *config = screen->config;
	const struct place *place = &screen->place;
	struct filter filter = screen->contents.filter;
	const struct format_options options = {
		.by = GROUP_LABEL + place->by,
		.frames = place->all_frames ? FRAMES_ALL : FRAMES_PROGRAM,
		.filter = &filter,
		.stalls = filter.stalls,
		.focus = place->tab == TAB_CALLS ? place->function :
			 place->tab == TAB_FLAME ? place->flame.focus :
						   NULL,
		.search = place->search,
		.is_inverted = place->tab == TAB_FLAME && place->flame.is_inverted,
	};
	const struct profile_info *info = profile_info(screen->contents.sum);
	char name[NAME_SIZE];
	int err;

	filter.census = NULL;
	if (!profile_total(screen->contents.sum)) {
		screen_tell(screen, "No samples to save.");
		return;
	}
	terminal_say("Saving a page...");
	find_free_name(name);
	if (config->source->history.dir) {
		/* As in a report, the labels that are neither shown nor part of a root. */
		filter.merges = source_merges(config->source, screen->contents.range) |
				(config->filter->merges & ~(1U << place->by));
		err = config->save_history(
			config->context, &options,
			(struct period){ info->start, info->start + info->duration }, name);
	} else {
		err = save_intervals(screen, options, name);
	}
	if (!err) {
		screen_tell(screen, "Saved %s", name);
		buffer_printf(&screen->saved, "%s%s", screen->saved.size ? ", " : "", name);
	}
}
