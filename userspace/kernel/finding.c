#include "kernel/finding.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/text.h"

void finding_set(struct finding *finding, enum verdict verdict, const char *cure,
		 const char *format, ...)
{
	va_list args;

	finding->verdict = verdict;
	(void)text_format(finding->cure, sizeof(finding->cure), "%s", cure);
	va_start(args, format);
	(void)vsnprintf(finding->text, sizeof(finding->text), format, args);
	va_end(args);
}
