#include "profile/idle_threads.h"

#include <ctype.h>
#include <string.h>

#include "base/intern.h"
#include "base/macros.h"
#include "profile/wait_kind.h"

/* So many keep their ids: of threads that may be idle, and of those that hang, as on a mutex. */
#define FEW_THREADS 8
#define FEW_HUNG_THREADS 256

#define NO_CROWD UINT32_MAX

/* The threads of one process that have the same stack. */
struct crowd_key {
	struct labels labels;
	uint32_t stack, few;
};

struct crowd {
	size_t count;
	const char *comm;
	size_t shared; /* how many of its first bytes all have, with its NUL */
	uint32_t labels;
};

/* How many such threads keep their ids; 0 for all. One that began no wait was in it before. */
static uint32_t few_of(struct wait_judge *judge, const struct sample *sample, uint32_t wait_label)
{
	size_t depth;
	const uint32_t *frames = profile_stack(judge->profile, sample->stack, &depth);
	enum wait_kind kind = wait_kind_of(judge, frames, depth, wait_label);

	if (kind != WAIT_IDLE && sample->waits)
		return 0;
	return kind == WAIT_IDLE || kind >= WAIT_SOCKET ? FEW_THREADS : FEW_HUNG_THREADS;
}

static void join(struct crowd *crowd, const char *comm)
{
	size_t shared = 0;

	if (!crowd->count++)
		*crowd = (struct crowd){ 1, comm, strlen(comm) + 1, 0 };
	while (shared < crowd->shared && comm[shared] == crowd->comm[shared])
		shared++;
	crowd->shared = shared;
}

/* "worker-1" to "worker-200" become "worker-*". */
static uint32_t add_labels(struct profile *profile, struct labels labels, const struct crowd *crowd)
{
	char comm[COMM_MAX_LENGTH + 2] = "";
	size_t size = MIN(crowd->shared, COMM_MAX_LENGTH);

	if (crowd->shared <= strlen(crowd->comm)) {
		while (size && isdigit((unsigned char)crowd->comm[size - 1]))
			size--;
		comm[size] = '*';
	}
	labels.of[LABEL_COMM] = profile_add_text(profile, memcpy(comm, crowd->comm, size));
	return profile_add_labels(profile, &labels);
}

void idle_threads_merge(struct profile *profile, struct sample *samples, size_t count)
{
	struct crowd *crowds = calloc(count + 1, sizeof(*crowds));
	uint32_t *places = calloc(count + 1, sizeof(*places));
	struct wait_judge judge = { .profile = profile };
	struct intern keys = { 0 };

	for (size_t i = 0; crowds && places && i < count; i++) {
		struct crowd_key key = { *profile_labels(profile, samples[i].labels),
					 samples[i].stack, 0 };
		const char *comm = profile_string(profile, key.labels.of[LABEL_COMM]);

		key.labels.of[LABEL_COMM] = key.labels.of[LABEL_THREAD] = 0;
		key.few = few_of(&judge, &samples[i], key.labels.of[LABEL_WAIT]);
		if (key.few && intern_add(&keys, &key, sizeof(key), &places[i]) >= 0)
			join(&crowds[places[i]], comm);
		else
			places[i] = NO_CROWD;
	}
	for (size_t i = 0; crowds && places && i < count; i++) {
		struct crowd *crowd = places[i] == NO_CROWD ? NULL : &crowds[places[i]];
		const struct crowd_key *key = crowd ? intern_data(&keys, places[i]) : NULL;

		if (!crowd || crowd->count <= key->few)
			continue;
		crowd->labels = crowd->labels ?: add_labels(profile, key->labels, crowd);
		samples[i].labels = crowd->labels;
	}
	wait_judge_free(&judge);
	intern_free(&keys);
	free(crowds);
	free(places);
}
