/* Times, ranges, durations and sizes. */
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/options/parse.h"
#include "base/options/time_parse.h"

#define NOW (1798205400 * SECOND)

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *text = strndup((const char *)data, size), *mark;
	struct time_range range;
	uint64_t value, again;
	const char *bad;

	if (!text)
		return 0;
	(void)parse_number(text, &value);
	if (!parse_duration(text, &value) &&
	    (parse_duration(parse_spell_duration(value).text, &again) || again != value))
		abort();
	if (!parse_size(text, &value) &&
	    (parse_size(parse_spell_size(value).text, &again) || again != value))
		abort();
	if (!time_parse(text, NOW, &value))
		(void)time_parse_spell(value);
	mark = strstr(text, "..");
	if (mark) {
		*mark = '\0';
		(void)time_parse_range(text, mark + 2, NOW, &range, &bad);
	}
	free(text);
	return 0;
}
