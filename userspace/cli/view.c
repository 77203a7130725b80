#include "cli/view.h"

#include <string.h>
#include <unistd.h>

#include "base/log.h"
#include "base/options/parse.h"
#include "base/text.h"

#define FIELD(name) offsetof(struct view, name)
#define TABLE_FORMAT "top"

static char by_help[512];

/* In the order of enum format_group, from GROUP_LABEL on. */
static const char *by_name(size_t index)
{
	return group_name(GROUP_LABEL + index);
}

static const char *mode_name(size_t index)
{
	return profile_mode_name(index);
}

static const char *parse_modes(const char *text, void *modes)
{
	return parse_word_set(text, mode_name, modes) ? "give one of cpu, offcpu, lock" : NULL;
}

static const char *format_name(size_t index)
{
	const struct format *format = format_at(index);

	return format ? format->name : NULL;
}

const char *view_label_name(size_t index)
{
	return index < LABEL_PUBLIC_COUNT ? label_specs[index].name : NULL;
}

const char *view_frames_name(size_t index)
{
	static const char *const words[] = { "all", "program", NULL };

	return words[index];
}

const struct option_spec view_options[] = {
	{ "output", 'o', OPTION_TEXT, FIELD(path), "FILE",
	  .help = "Write to FILE, or with - to standard output. Strftime codes such as %H%M%S are filled in from the profile's start." },
	{ "format", 'f', OPTION_CHOICE, FIELD(format_index), "NAME", .choice = format_name,
	  .help = "bpftrace, folded, pprof, html, top, or json, which is that table for scripts. The endings .folded, .pb.gz, .pprof, .pgo and .html choose it too. A diff has no bpftrace or pprof form." },
	{ "mode", 0, OPTION_CUSTOM, FIELD(modes), "MODE", .parse = parse_modes, .choice = mode_name,
	  .help = "cpu (default), in samples; offcpu, the time that threads wait, or lock, the time that they wait for locks, in microseconds. To record a history, give several, as in cpu,offcpu." },
	{ "wakers", 0, OPTION_FLAG, FIELD(wakers),
	  .help = "Follow each wait with the stack that ended it, and show the holders of locks. A query has them only if they were recorded. Without --mode, it implies offcpu." },
	{ "by", 0, OPTION_CHOICE, FIELD(by_index), "KEY", .choice = by_name, .help = by_help },
	{ "frames", 0, OPTION_CHOICE, FIELD(frames_index), "all|program",
	  .choice = view_frames_name,
	  .help = "With program: hide an interpreter's own native frames above and between the program's. Default all; a page starts with program, and has a switch." },
	{ "limit", 0, OPTION_NUMBER, FIELD(options.limit), "N", .min = 1,
	  .help = "At most N rows of a table; it implies -f top. Default: what fits the terminal; in a pipe, a file or JSON, all." },
	{ "no-offsets", 0, OPTION_FLAG, FIELD(no_offsets),
	  .help = "No +N after names, so that each function is one box in a flame graph." },
	{},
};

const struct option_spec view_mode_options[] = {
	{ "mode", 0, OPTION_CUSTOM, FIELD(modes), "MODE", .parse = parse_modes, .choice = mode_name,
	  .help = "cpu; offcpu, the time that threads wait; or lock, the time that they wait for locks." },
	{},
};

void view_options_init(void)
{
	char *end = stpcpy(by_help, "The root frame: comm (default)");

	for (enum label label = LABEL_COMM + 1; label < LABEL_PUBLIC_COUNT; label++)
		end = stpcpy(stpcpy(end, label + 1 < LABEL_PUBLIC_COUNT ? ", " : " or "),
			     label_specs[label].name);
	stpcpy(end, ". In a table of locks, site or object merges the other column.");
}

void view_settle(struct view *view, const struct option_result *given, bool stalls,
		 const struct format *fallback)
{
	enum option_source named = option_source(given, "format");
	const struct format *by_ending = view->path ? format_by_ending(view->path) : NULL;

	/* Opened anew, it would lose the shell's ">>", and a command would write into it. */
	if (view->path && !strcmp(view->path, "/dev/stdout"))
		view->path = "-";
	/* A line in the service's settings must not end its history of the CPU. */
	if (!view->modes)
		view->modes = 1U << (stalls || (view->wakers && option_source(given, "wakers") ==
									OPTION_FROM_COMMAND_LINE) ?
					     PROFILE_OFFCPU :
					     PROFILE_CPU);
	view->mode = mode_set_first(view->modes);
	view->options.stalls = stalls;
	view->options.no_offsets = view->no_offsets;
	if (option_source(given, "by"))
		view->options.by = GROUP_LABEL + view->by_index;
	if (option_source(given, "frames"))
		view->options.frames = FRAMES_ALL + view->frames_index;
	/* An ending on the command line wins over a format in the file of settings. */
	if (by_ending && named < option_source(given, "output"))
		view->format = by_ending;
	else if (named)
		view->format = format_at(view->format_index);
	else if (group_is_of_locks(view->options.by) || view->options.limit ||
		 (stalls && !view->path && isatty(STDOUT_FILENO)))
		view->format = format_by_name(TABLE_FORMAT);
	else
		view->format = fallback;
	view->options.json = view->format == format_by_name("json");
	if (view->options.limit && !view->format->is_table)
		log_warning("--limit is for a table, so %s has all stacks", view->format->name);
	if (!named && view->path && text_ends_with(view->path, ".svg"))
		log_warning(
			"%s will hold text, not a picture: for a flame graph, end the name in .html",
			view->path);
	if (!named && view->path && text_ends_with(view->path, ".json"))
		log_warning("%s will hold text, not JSON: for that, give -f json", view->path);
}

int view_check(const struct view *view, enum profile_mode mode)
{
	if (group_is_of_locks(view->options.by) &&
	    (!mode_specs[mode].locks_only || !view->format->is_table))
		return log_error(
			EXIT_USAGE,
			"--by %s is for a table of locks: give --mode lock and -f " TABLE_FORMAT
			" or json",
			group_name(view->options.by));
	if (view->options.stalls && !mode_specs[mode].is_time)
		return log_error(EXIT_USAGE, "--stalls is for waits: give --mode offcpu");
	return 0;
}
