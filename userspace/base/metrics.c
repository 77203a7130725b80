#include "base/metrics.h"

#include <math.h>
#include <string.h>

#include "base/text.h"

static void append_escaped(struct buffer *out, const char *text, bool quoted)
{
	for (size_t left = strlen(text); left;) {
		uint32_t character;
		size_t size = text_decode(text, left, &character);

		if (*text == '\n')
			buffer_append_string(out, "\\n");
		else if (!size || text_is_control(character))
			buffer_append_byte(out, '?');
		else if (*text == '\\' || (quoted && *text == '"'))
			buffer_printf(out, "\\%c", *text);
		else
			buffer_append(out, text, size);
		size = MAX(size, 1U);
		text += size;
		left -= size;
	}
}

void metrics_declare(struct metrics *metrics, enum metric_type type, const char *name,
		     const char *help)
{
	metrics->name = name;
	buffer_printf(&metrics->text, "# HELP %s ", name);
	append_escaped(&metrics->text, help, false);
	buffer_printf(&metrics->text, "\n# TYPE %s %s\n", name,
		      type == METRIC_COUNTER ? "counter" : "gauge");
}

void metrics_value(struct metrics *metrics, const char *label, const char *label_value,
		   double value)
{
	buffer_append_string(&metrics->text, metrics->name);
	if (label) {
		buffer_printf(&metrics->text, "{%s=\"", label);
		append_escaped(&metrics->text, label_value, true);
		buffer_append_string(&metrics->text, "\"}");
	}
	if (isnan(value))
		buffer_append_string(&metrics->text, " NaN\n");
	else
		buffer_printf(&metrics->text, " %.15g\n", value);
}

void metrics_add(struct metrics *metrics, enum metric_type type, const char *name, const char *help,
		 double value)
{
	metrics_declare(metrics, type, name, help);
	metrics_value(metrics, NULL, NULL, value);
}
