/* What the parts of the screen share. Keys change the place, and the contents follow from that. */
#pragma once

#include "base/text.h"
#include "screen/flame.h"
#include "screen/recorder.h"
#include "screen/rows.h"
#include "screen/screen.h"
#include "screen/search.h"

#define SCALE_WIDTH 6 /* of the labels beside the strip */
#define MOST_PLACES 32

enum tab {
	TAB_FUNCTIONS,
	TAB_OWNERS,
	TAB_THREADS,
	TAB_CALLS,
	TAB_FLAME,
	TAB_WAITS, /* not on the CPU */
};

enum pager {
	PAGER_NONE,
	PAGER_HELP,
	PAGER_MESSAGES,
};

/* All that Backspace goes back to. Its texts are in `texts`, so equal ones have one address. */
struct place {
	struct owner {
		const char *name; /* as it is shown; NULL if none is chosen */
		const char *value;
		uint32_t number;
	} owners[LABEL_PUBLIC_COUNT];
	struct strip_choice time;
	enum tab tab;
	enum label by;
	const char *function; /* of TAB_CALLS */
	const char *search;
	struct flame_view flame;
	enum ranking ranking;
	bool hides_idle, all_frames;

	/* The row or box. Once it has been moved it has a key, which it follows as rows change. */
	size_t cursor, scroll;
	uint64_t cursor_key;
};

struct contents {
	struct place place; /* that they were made for */
	struct filter filter;
	struct period range;
	struct profile *sum, *program; /* the latter is NULL unless it hides frames */
	struct stack_set stacks; /* only if they are needed */
	struct rows rows;
	struct flame flame;
	struct search search;
	uint64_t lost, truncated, matched;
	int columns;
};

struct screen {
	const struct screen_config *config;
	struct recorder recorder;
	struct strip strip;
	struct contents contents;

	struct place place, earlier[MOST_PLACES];
	size_t earlier_count;
	struct intern texts;

	bool has_news; /* the strip has to be read again */
	bool rereads; /* and all else too */
	uint64_t paused_at; /* or 0 */
	bool is_typing, quits;
	enum pager pager;
	size_t pager_scroll, messages_seen;
	int page_rows; /* of the body, as it was last drawn */
	char notice[256]; /* until the next key */
	struct buffer saved; /* the names of the pages */
};

static inline const struct mode_spec *screen_mode(const struct screen *screen)
{
	return &mode_specs[screen->config->source->history.mode];
}

static inline size_t screen_tab_count(const struct screen *screen)
{
	return TAB_WAITS + screen_mode(screen)->is_time;
}

static inline bool screen_is_live(const struct screen *screen)
{
	return screen->recorder.pipe >= 0;
}

#define screen_tell(screen, ...) \
	(void)text_format((screen)->notice, sizeof((screen)->notice), __VA_ARGS__)

/* A file is one sum. */
static inline bool screen_has_times(const struct screen *screen)
{
	return screen->config->live || screen->config->source->history.dir;
}

/* contents.c. Makes them fit the place. Returns 0 or a logged error. */
int contents_update(struct screen *screen);
bool contents_need_reading(const struct screen *screen);
size_t contents_count(const struct contents *contents); /* of the rows or boxes */
uint64_t contents_key(const struct contents *contents, size_t at);
void contents_free(struct contents *contents);

/* keys.c. Some keys work on contents that are out of date, and so can be typed faster. */
bool keys_need_contents(const struct screen *screen, int key);
void keys_take(struct screen *screen, int key);
extern const char keys_help[];

/* draw.c and draw_body.c. */
void draw_screen(struct screen *screen);
void draw_body(struct screen *screen, int top, int rows);
void draw_append_value(const struct screen *screen, struct buffer *out, uint64_t value);
double draw_percent(const struct screen *screen, uint64_t value);

/* save.c. Writes a page into the working folder, and says so. */
void save_page(struct screen *screen);
