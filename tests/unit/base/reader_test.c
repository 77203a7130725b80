#include <criterion/criterion.h>

#include "base/reader.h"

#define READER(text) reader_of(text, sizeof(text) - 1)

Test(reader, gives_zero_for_ever_after_a_read_past_the_end)
{
	struct reader reader = READER("\x01\x02\x03");

	cr_assert_eq(reader_u16(&reader), 0x0201);
	cr_assert_eq(reader_u16(&reader), 0);
	reader_seek(&reader, 0);
	cr_assert(reader_u8(&reader) == 0 && reader.failed && !reader_left(&reader));
}

Test(reader, a_slice_ends_where_it_was_cut)
{
	struct reader reader = READER("abcd"), slice = reader_slice(&reader, 2);

	cr_assert_null(reader_bytes(&slice, 3));
	cr_assert_eq(reader_u8(&reader), 'c');
	cr_assert(reader_slice(&reader, UINT64_MAX).failed);
}

Test(reader, reads_leb128_and_fails_on_one_that_does_not_end)
{
	struct reader reader = READER("\xe5\x8e\x26"
				      "\xc0\xbb\x78"
				      "\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01"
				      "\x81");

	cr_assert_eq(reader_uleb(&reader), 624485);
	cr_assert_eq(reader_sleb(&reader), -123456);
	cr_assert_eq(reader_uleb(&reader), UINT64_MAX);
	cr_assert(reader_uleb(&reader) == 0 && reader.failed);
}

Test(reader, fails_on_a_string_with_no_end)
{
	struct reader reader = READER("one\0two");

	cr_assert_str_eq(reader_string(&reader), "one");
	cr_assert_str_eq(reader_string(&reader), "");
	cr_assert(reader.failed);
}
