#include "query/unnamed_files.h"
#include "tests/unit/format_fixture.h"

static int found;

static void count_file(enum side side, const char *file, double share)
{
	cr_expect(side == SIDE_BEFORE && !strcmp(file, "libz.so") && share == 1);
	found++;
}

static struct profile *one_frame(const char *name, const char *path, const char *build_id,
				 uint64_t address)
{
	struct profile *profile = profile_new(PROFILE_CPU);
	struct frame frame = { .address = address,
			       .offset = address % 16,
			       .name = fixture_string(profile, name),
			       .path = fixture_string(profile, path),
			       .build_id = fixture_string(profile, build_id) };
	uint32_t id = profile_add_frame(profile, &frame);

	profile_add_sample(profile, &(struct sample){ .stack = profile_add_stack(profile, &id, 1),
						      .value = 9 });
	return profile;
}

static int warnings_beside(struct profile *after)
{
	struct profile *before = one_frame("libz.so@0x100", "/lib/libz.so", "aa", 0x104);

	found = 0;
	cr_expect_eq(unnamed_files_visit(before, after, count_file), 0);
	profile_free(before);
	profile_free(after);
	return found;
}

Test(unnamed_files, the_same_build_must_name_the_same_function)
{
	cr_expect_eq(warnings_beside(one_frame("fill", "/lib/libz.so", "aa", 0x108)), 1);
	cr_expect_eq(warnings_beside(one_frame("crc32", "/lib/libz.so", "aa", 0x208)), 0);
}

Test(unnamed_files, another_build_may_have_it_anywhere)
{
	cr_expect_eq(warnings_beside(one_frame("fill", "/opt/libz.so", "bb", 0x208)), 1);
	cr_expect_eq(warnings_beside(one_frame("libz.so@0x200", "/opt/libz.so", "bb", 0x208)), 0);
}

Test(unnamed_files, a_file_that_is_absent_lacks_no_names)
{
	cr_expect_eq(warnings_beside(one_frame("fill", "/lib/other.so", "bb", 0x104)), 0);
}
