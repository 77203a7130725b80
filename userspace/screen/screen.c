#include "screen/screen.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "screen/messages.h"
#include "screen/state.h"
#include "screen/terminal.h"

/* After a frame of a live run, the next waits this many times as long as that one has cost. */
#define REST_FACTOR 200
#define LONGEST_REST (SOURCE_RECENT * SECOND)

struct loop {
	struct screen *screen;
	bool is_dirty; /* the terminal has to be drawn */
	bool has_intervals; /* that it does not show yet */
	bool is_checked;
	uint64_t rest_until;
};

static uint64_t cpu_time(void)
{
	struct timespec time;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
	return time.tv_sec * SECOND + time.tv_nsec;
}

/* These return 0 or an exit status. */
static int update(struct loop *loop)
{
	struct screen *screen = loop->screen;
	const struct screen_config *config = screen->config;

	if (config->source->history.dir && contents_need_reading(screen))
		terminal_say("Reading the history... Ctrl-C quits.");
	if (contents_update(screen))
		return EXIT_FAILURE;
	if (loop->is_checked || config->live)
		return 0;
	loop->is_checked = true;
	return config->check_first(config->context, &screen->strip, screen->contents.sum);
}

static int show(struct loop *loop)
{
	struct screen *screen = loop->screen;
	uint64_t start = cpu_time();
	bool is_due =
		loop->has_intervals && !screen->paused_at && clock_monotonic() >= loop->rest_until;
	int status;

	if (!is_due && !loop->is_dirty)
		return 0;
	if (is_due) {
		screen->has_news = true;
		screen->strip.is_growing = screen_is_live(screen);
		loop->has_intervals = false;
	}
	status = update(loop);
	if (status)
		return status;
	messages_read();
	draw_screen(screen);
	if (is_due && !loop->is_dirty)
		loop->rest_until =
			clock_monotonic() + MIN(REST_FACTOR * (cpu_time() - start), LONGEST_REST);
	loop->is_dirty = false;
	return 0;
}

static int take_intervals(struct loop *loop)
{
	struct screen *screen = loop->screen;
	struct source *source = screen->config->source;

	if (recorder_read(&screen->recorder, source))
		return EXIT_FAILURE;
	loop->has_intervals = true;
	if (!screen_is_live(screen)) {
		/* A run that gave nothing has failed, and its messages say why. */
		screen->quits |= !source->kept.count;
		loop->is_dirty = true;
		loop->rest_until = 0;
	}
	return 0;
}

/* All keys that are waiting are taken before the next frame is made. */
static int step(struct loop *loop)
{
	struct screen *screen = loop->screen;
	struct pollfd watches[] = { { 0 },
				    { screen->recorder.pipe, POLLIN, 0 },
				    { messages_fd(MESSAGES_LOG), POLLIN, 0 },
				    { messages_fd(MESSAGES_OUTPUT), POLLIN, 0 } };
	uint64_t deadline = loop->has_intervals && !screen->paused_at ? loop->rest_until : NEVER;
	int status = 0;
	int key = terminal_wait(watches, ARRAY_SIZE(watches), loop->is_dirty ? 0 : deadline);

	screen->quits = key == TERMINAL_ENDED;
	if (key >= 0) {
		status = keys_need_contents(screen, key) ? update(loop) : 0;
		if (!status)
			keys_take(screen, key);
		loop->is_dirty = true;
		return status;
	}
	if (watches[2].revents || watches[3].revents)
		loop->is_dirty |= messages_read();
	if (watches[1].revents)
		status = take_intervals(loop);
	return status || screen->quits || watches[0].revents ? status : show(loop);
}

static struct place first_place(const struct screen *screen)
{
	const struct format_options *options = &screen->config->options;
	bool has_by = group_label(options->by), of_waits = screen_mode(screen)->is_time;
	struct place place = { .tab = of_waits ? TAB_WAITS : TAB_FUNCTIONS,
			       .by = has_by ? options->by - GROUP_LABEL : LABEL_PROCESS,
			       .hides_idle = of_waits,
			       .all_frames = options->frames == FRAMES_ALL };

	place.tab = has_by ? TAB_OWNERS : place.tab;
	return place;
}

int screen_run(const struct screen_config *config)
{
	struct screen screen = { .config = config,
				 .recorder.pipe = -1,
				 .strip = { .columns = 1, .is_growing = config->live },
				 .rereads = true };
	struct loop loop = { &screen, .is_dirty = true };
	int status, err = messages_open();

	if (err)
		log_error(err, "can't start (%s): check the limit on open files", strerror(-err));
	/* The run is forked once the terminal has passed, but must not get its signal handlers. */
	err = err ?: terminal_check();
	if (!err && config->live)
		err = recorder_start(&screen.recorder, *config->live);
	status = err || terminal_open() ? EXIT_FAILURE : 0;
	screen.place = first_place(&screen);
	while (!status && !screen.quits)
		status = step(&loop);
	terminal_close();
	err = recorder_stop(&screen.recorder);
	if (err == EXIT_FAILURE && geteuid() && !config->source->kept.count)
		log_info("the history needs no privileges: try 'cprof top --since 1h'");
	if (screen.saved.size)
		log_info("saved %s", screen.saved.data);
	messages_close();
	contents_free(&screen.contents);
	array_free(&screen.strip.points);
	intern_free(&screen.texts);
	buffer_free(&screen.saved);
	if (terminal_signal() && signal(terminal_signal(), SIG_DFL) != SIG_ERR)
		(void)raise(terminal_signal());
	return status ?: err;
}
