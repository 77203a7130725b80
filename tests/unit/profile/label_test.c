/* These go through the table, so a label that is added to it is tested too. */
#include "format/pprof/pprof.h"
#include "profile/merge.h"
#include "tests/unit/format_fixture.h"

/* A sample of 5 that has the label, and one of 2 that has only a comm. */
static struct profile *profile_with(enum label label)
{
	struct profile *profile = profile_new(PROFILE_CPU);
	struct labels labels = { .of[LABEL_COMM] = fixture_string(profile, "app") };
	struct sample sample = { .labels = profile_add_labels(profile, &labels), .value = 2 };

	profile_add_sample(profile, &sample);
	labels.of[label] = label_specs[label].is_number ? 77 : fixture_string(profile, "77");
	sample = (struct sample){ .labels = profile_add_labels(profile, &labels), .value = 5 };
	profile_add_sample(profile, &sample);
	return profile;
}

static struct profile *through_pprof(struct profile *profile)
{
	char *bytes;
	size_t size;
	FILE *out = open_memstream(&bytes, &size);

	cr_assert(!pprof_write(out, profile, NULL) && !fclose(out));
	profile_free(profile);
	cr_assert_eq(pprof_read(bytes, size, "test", &profile), 0);
	free(bytes);
	return profile;
}

Test(label, each_can_be_filtered_and_grouped_by_after_a_trip_through_pprof)
{
	const uint32_t number = 77;

	for (enum label label = 0; label < LABEL_PUBLIC_COUNT; label++) {
		struct profile *all = through_pprof(profile_with(label));
		struct profile *kept = profile_new(PROFILE_CPU);
		struct filter filter = { 0 };

		if (label_specs[label].is_number)
			filter.by[label] = (struct label_filter){ .numbers = &number, .count = 1 };
		else
			filter.by[label].text = "77";
		cr_assert_eq(profile_merge(kept, all, &filter), 0);
		expect_text("folded", kept, label_specs[label].is_number ? "app-77 5\n" : "77 5\n",
			    .by = GROUP_LABEL + label);
		profile_free(all);
		profile_free(kept);
	}
}

Test(label, equal_sets_have_one_id_and_the_empty_set_has_0)
{
	struct profile *profile = profile_new(PROFILE_CPU);
	uint32_t first = LABELS(profile, [LABEL_PID] = 1),
		 second = LABELS(profile, [LABEL_PID] = 2);

	cr_expect(first && second && first != second);
	cr_expect_eq(LABELS(profile, [LABEL_PID] = 1), first);
	cr_expect_eq(LABELS(profile, 0), 0);
	cr_expect_eq(profile_labels(profile, second)->of[LABEL_PID], 2);
	profile_free(profile);
}
