#include "format/input/text_reader.h"
#include "text_fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	fuzz_text(perf_read, data, size);
	return 0;
}
