#include <criterion/criterion.h>
#include <errno.h>
#include <stdint.h>
#include <string.h>

#include "base/buffer.h"

Test(buffer, prints_text_of_any_length_and_ends_it)
{
	for (int width = 1; width < 600; width++) {
		struct buffer buffer = { 0 };

		buffer_append_byte(&buffer, '<');
		buffer_printf(&buffer, "%*d", width, 7);
		cr_assert(buffer.size == width + 1U && strlen(buffer.data) == buffer.size);
		cr_assert_eq(buffer.data[width], '7');
		buffer_free(&buffer);
	}
}

Test(buffer, keeps_what_it_had_and_takes_no_more_after_a_failure)
{
	struct buffer buffer = { 0 };

	buffer_append_string(&buffer, "kept");
	cr_assert_null(buffer_reserve(&buffer, SIZE_MAX - 2));
	buffer_append_string(&buffer, "lost");
	buffer_printf(&buffer, "lost");
	cr_assert_eq(buffer.error, -ENOMEM);
	cr_assert_str_eq(buffer.data, "kept");
	buffer_free(&buffer);
}
