/* The same samples give the same bytes, whatever their order, their ids and their hidden labels. */
#include <criterion/criterion.h>
#include <criterion/redirect.h>

#include "cli/gaps.h"
#include "resolve/causes.h"
#include "tests/unit/format_fixture.h"
#include "tests/unit/random_profile.h"

#define WAITS 60
#define PICK(state, ...)                                            \
	({                                                          \
		static const char *const words[] = { __VA_ARGS__ }; \
		words[random_below(state, ARRAY_SIZE(words))];      \
	})

struct builder {
	struct profile *profile;
	uint32_t frames[16];
	size_t depth;
};

static void push(struct builder *builder, const char *name, enum frame_kind kind,
		 const char *source)
{
	struct frame frame = { .name = fixture_string(builder->profile, name),
			       .source = fixture_string(builder->profile, source),
			       .kind = kind };

	builder->frames[builder->depth++] = profile_add_frame(builder->profile, &frame);
}

/* There are few names and values, so that rows tie. `noise` splits the wait among threads. */
static void add_wait(struct profile *profile, uint64_t seed, uint64_t *noise)
{
	struct builder builder = { .profile = profile };
	uint64_t *state = &seed, value = 1 + random_below(state, 2);
	struct labels labels = { .of[LABEL_COMM] = fixture_string(profile, PICK(state, "a", "b")) };
	struct sample sample = { .waits = 1 };

	if (random_below(state, 2)) {
		push(&builder, "pthread_mutex_unlock", FRAME_NATIVE, "");
		push(&builder, PICK(state, "get", "put", "drop"), FRAME_NATIVE, "");
		push(&builder, "[woken by a]", FRAME_MARKER, "");
	}
	push(&builder, PICK(state, "[lock x]", "[lock y]", "[lock z]", "[runnable]"), FRAME_MARKER,
	     "");
	push(&builder,
	     PICK(state, "pthread_mutex_lock", "pthread_rwlock_rdlock", "sem_wait", "syscall"),
	     FRAME_NATIVE, "");
	push(&builder, PICK(state, "get", "put", "drop"), FRAME_NATIVE, "");
	if (!random_below(state, 4))
		push(&builder, PICK(state, "f (m.py)", "g (m.py)"), FRAME_PYTHON,
		     PICK(state, "/a/m.py", "/b/m.py"));
	sample.stack = profile_add_stack(profile, builder.frames, builder.depth);
	for (; value; value -= sample.value, sample.waits = 0) {
		labels.of[LABEL_THREAD] = random_below(noise, 100);
		sample.labels = profile_add_labels(profile, &labels);
		sample.value = 1 + random_below(noise, value);
		profile_add_sample(profile, &sample);
	}
}

/* The seed chooses the waits, and `noise` all that must not matter. */
static struct profile *shuffled(enum profile_mode mode, uint64_t seed, uint64_t noise)
{
	struct builder unused = { .profile = profile_new(mode) };
	uint64_t seeds[WAITS];

	if (noise % 2)
		push(&unused, "f (m.py)", FRAME_PYTHON, "/0/m.py");
	for (size_t i = 0; i < WAITS; i++) {
		size_t place = random_below(&noise, i + 1);

		seeds[i] = 0;
		seeds[i] = seeds[place];
		seeds[place] = random_below(&seed, UINT32_MAX);
	}
	for (size_t i = 0; i < WAITS; i++)
		add_wait(unused.profile, seeds[i], &noise);
	return unused.profile;
}

static char *write_shuffled(const char *format, enum profile_mode mode,
			    struct format_options options, uint64_t seed, uint64_t noise)
{
	struct profile *after = shuffled(mode, seed, noise);
	struct profile *before = seed % 2 ? shuffled(mode, seed + 1000, noise) : NULL;
	char *text;

	options.absolute = seed % 4 == 3;
	text = fixture_write(format, before, after, options);
	profile_free(before);
	profile_free(after);
	return text;
}

static void expect_same(const char *format, enum profile_mode mode, struct format_options options)
{
	for (uint64_t seed = 0; seed < 40; seed++) {
		char *first = write_shuffled(format, mode, options, seed, 0);

		for (uint64_t noise = 1; noise < 4; noise++) {
			char *other = write_shuffled(format, mode, options, seed, noise);

			cr_assert(!strcmp(first, other), "%.4000s\n%.4000s", first, other);
			free(other);
		}
		free(first);
	}
}

Test(order, does_not_change_the_table_of_locks)
{
	static const enum format_group groups[] = { GROUP_DEFAULT, GROUP_COMM, GROUP_SITE,
						    GROUP_OBJECT };

	for (size_t i = 0; i < ARRAY_SIZE(groups); i++)
		expect_same("top", PROFILE_LOCK, (struct format_options){ .by = groups[i] });
}

Test(order, does_not_change_the_table_of_stalls)
{
	expect_same("top", PROFILE_OFFCPU, (struct format_options){ .stalls = true });
}

Test(order, does_not_change_the_table_of_functions)
{
	expect_same("json", PROFILE_OFFCPU,
		    (struct format_options){ .by = GROUP_COMM, .json = true });
}

Test(order, does_not_change_the_page)
{
	expect_same("html", PROFILE_OFFCPU, (struct format_options){ 0 });
}

static void add_unnamed(struct profile *profile, const char *comm, uint32_t pid, uint64_t value)
{
	struct frame frame = { .name = fixture_string(profile, "0x10"),
			       .note = fixture_string(profile, cause_of_unnamed(1)->label) };
	uint32_t id = profile_add_frame(profile, &frame);

	profile_add_sample(profile,
			   &(struct sample){ profile_add_stack(profile, &id, 1),
					     LABELS(profile, fixture_string(profile, comm), pid),
					     value, 0 });
}

Test(order, does_not_choose_the_example_of_a_gap, .init = cr_redirect_stderr)
{
	struct profile *profile = profile_new(PROFILE_CPU);
	char line[1024];

	add_unnamed(profile, "c", 1, 6);
	add_unnamed(profile, "b", 9, 3);
	add_unnamed(profile, "b", 8, 3);
	gaps_warn(profile, NULL);
	cr_assert(fgets(line, sizeof(line), cr_get_redirected_stderr()));
	cr_expect(strstr(line, "as in b (pid 8): "), "%s", line);
	add_unnamed(profile, "b", LABEL_MERGED, 4);
	gaps_warn(profile, NULL);
	cr_assert(fgets(line, sizeof(line), cr_get_redirected_stderr()));
	cr_expect(strstr(line, "as in b: "), "%s", line);
	profile_free(profile);
}
