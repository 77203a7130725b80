#include "cli/next_command.h"

#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "format/command.h"

#define DAY_SIZE (sizeof("2026-12-25 ") - 1)

/* To the nearest second, which keeps the middle of each interval on its side. */
static uint64_t round_time(uint64_t time)
{
	return (time + SECOND / 2) / SECOND * SECOND;
}

struct time_text next_command_spell(uint64_t time, uint64_t other)
{
	struct time_text text = time_parse_spell(round_time(time));

	if (!strncmp(text.text, time_parse_spell(round_time(other)).text, DAY_SIZE))
		memmove(text.text, text.text + DAY_SIZE, sizeof(text.text) - DAY_SIZE);
	return text;
}

/* As the finding has them, unless that could be read otherwise, as when the clocks go back. */
static void append_range(struct buffer *out, const char *before, const char *between,
			 uint64_t start, uint64_t end, uint64_t now)
{
	uint64_t times[] = { round_time(start), MAX(round_time(end), round_time(start) + SECOND) };
	struct time_text texts[] = { next_command_spell(times[0], now),
				     next_command_spell(times[1], now) };
	struct time_range range;
	const char *bad;

	for (size_t i = 0; i < 2; i++)
		if (strchr(texts[i].text, ' '))
			*strchr(texts[i].text, ' ') = 'T';
	if (time_parse_range(texts[0].text, texts[1].text, now, &range, &bad) ||
	    range.since != times[0] || range.until != times[1] || range.since_doubt.kind ||
	    range.until_doubt.kind)
		buffer_printf(out, "%s@%llu%s@%llu", before, times[0] / SECOND, between,
			      times[1] / SECOND);
	else
		buffer_printf(out, "%s%s%s%s", before, texts[0].text, between, texts[1].text);
}

/* "billing.py" will do for "python3 billing.py", if it means no other program. */
static const char *shorten_process(const struct finding *finding, const char *process)
{
	const char *word = strchr(process, ' ');
	const struct roots *roots = &finding->tracks->roots;

	if (!word++ || !*word || !finding->labels.of[LABEL_PROCESS])
		return process;
	for (uint32_t id = 0; id < intern_count(&roots->names); id++)
		if (id != finding->root &&
		    (!strcmp(word, roots_name(roots, id)) ||
		     label_specs[LABEL_PROCESS].matches(word, roots_name(roots, id))))
			return process;
	return word;
}

/* The filters of the question, and with `by` below LABEL_COUNT, that for the finding's root. */
static void append_filters(struct buffer *out, const struct filter *filter,
			   const struct finding *finding, enum label by)
{
	uint32_t own = by < LABEL_PUBLIC_COUNT ? labels_get(&finding->labels, by) : 0;

	if (own && label_specs[by].is_number) {
		buffer_printf(out, " --%s %u", label_option(by), own);
	} else if (own) {
		const char *text = profile_string(finding->tracks->profile, own);

		command_append_option(out, label_option(by),
				      by == LABEL_PROCESS ? shorten_process(finding, text) : text);
	}
	command_append_filters(out, filter, own ? by : LABEL_COUNT);
}

void next_command_append(struct buffer *out, const struct question *question,
			 const struct finding *finding)
{
	const struct query *query = &question->query;
	enum profile_mode mode = profile_info(finding->tracks->profile)->mode;
	/* Only then has the root samples on both sides, which a diff needs. */
	bool compares = finding->replaces && finding->replaces->root == finding->root;
	bool is_fall = finding->load < 0;

	if (compares) {
		append_range(out, "cprof diff --absolute ", "..", finding->usual_start,
			     finding->usual_end, question->now);
		append_range(out, " ", "..", finding->start, finding->end, question->now);
	} else {
		append_range(out, is_fall ? "cprof timeline --since " : "cprof report --since ",
			     " --until ",
			     is_fall ? MIN(finding->usual_start, finding->start) : finding->start,
			     is_fall ? MAX(finding->usual_end, finding->end) : finding->end,
			     question->now);
	}
	append_filters(out, &query->selection.filter, finding,
		       query->view.options.by - GROUP_LABEL);
	if (strcmp(query->store_dir, STORE_DEFAULT_DIR) != 0)
		command_append_option(out, "store", query->store_dir);
	naming_append_options(out, &query->naming);
	if (mode_specs[mode].locks_only)
		command_append_option(out, "mode", profile_mode_name(mode));
	if (mode_specs[mode].is_time)
		buffer_append_string(out, " --stalls -f top");
	else if (!compares && !is_fall)
		buffer_append_string(out, " -o spike.html");
}
