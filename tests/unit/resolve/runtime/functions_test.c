#include "resolve/runtime/functions.h"

#include <criterion/criterion.h>

#include "base/macros.h"

union whole_record {
	char bytes[FUNCTION_RECORD_SIZE(MAX_FUNCTION_TEXT, 0)];
	struct function_record record;
};

static bool has(struct function_set *set, uint64_t id)
{
	struct runtime_function *function = function_set_find(set, id);

	runtime_function_drop(function);
	return function;
}

Test(functions, characters_of_each_width_become_utf8_and_odd_ones_a_question_mark)
{
	union whole_record texts = {
		.record = { .room = 12, .facts = { 100, .texts = { { 12, 4 }, { 8, 2 } } } }
	};
	struct function_set set = { 0 };
	struct runtime_function *function;

	memcpy(texts.record.data, "\xe9\0\0\0\x0d\xf4\x01\0\xff\xff\xff\xff\xfd\x51\0\0\x80\xdc/",
	       20);
	function_set_add(&set, &texts.record);
	function = function_set_find(&set, 100);
	cr_assert_str_eq(function->texts[FUNCTION_NAME], "é🐍?");
	cr_assert_str_eq(function->texts[FUNCTION_FILE], "函?\?/");
	runtime_function_drop(function);
	function_set_free(&set);
}

Test(functions, one_that_is_not_sent_again_lasts_one_more_drain)
{
	struct function_record kept = { .facts.id = 100 }, dropped = { .facts.id = 200 };
	struct function_set set = { 0 };

	function_set_add(&set, &kept);
	function_set_add(&set, &dropped);
	function_set_end_drain(&set);
	cr_assert(has(&set, 100) && has(&set, 200));
	function_set_add(&set, &kept);
	function_set_end_drain(&set);
	cr_assert(has(&set, 100) && !has(&set, 200));
	function_set_end_drain(&set);
	cr_assert(!set.bytes && !set.bytes_by_pid.count);
	function_set_free(&set);
}

Test(functions, a_process_that_floods_the_set_takes_no_room_from_others)
{
	static union whole_record whole = {
		.record = { .room = MAX_FUNCTION_TEXT,
			    .facts = { .pid = 1, .texts = { { MAX_FUNCTION_TEXT, 1 } } } }
	};
	struct function_record *record = &whole.record;
	struct function_set set = { 0 };

	for (record->facts.id = 100; record->facts.id < 100000; record->facts.id++)
		function_set_add(&set, record);
	cr_assert(!has(&set, record->facts.id - 1));
	cr_assert_lt(set.bytes, 17 * MIB);
	record->facts.pid = 2;
	function_set_add(&set, record);
	cr_assert(has(&set, record->facts.id));
	function_set_free(&set);
}
