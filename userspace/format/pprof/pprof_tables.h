/* The tables of a pprof file being read. An entry enters a profile when a sample first uses it. */
#pragma once

#include "base/array.h"
#include "base/table.h"
#include "format/pprof/protobuf.h"
#include "profile/profile.h"

struct pprof_entry {
	uint64_t id;
	uint32_t start, size; /* in `bytes` */
	uint32_t known; /* a string's id in the profile, or a location's place in `frames` */
	uint32_t known_count; /* 0 until then */
};

struct pprof_table {
	ARRAY(struct pprof_entry) entries;
	ARRAY(uint64_t) column; /* by id less one: offsets of locations, addresses of functions */
	struct table strays; /* from id to place, where the two differ; both count from 1 */
};

/* A zeroed one is empty. */
struct pprof_tables {
	struct buffer bytes;
	struct pprof_table strings, mappings, functions, locations;
	ARRAY(uint32_t) frames;
	ARRAY(uint32_t) lone_frames; /* a short cut by location id: its one frame plus one, or 0 */
	struct profile *profile; /* not owned */
	bool drops_offsets;
	bool is_own; /* cprof wrote the file */
	bool has_id_0; /* which is one cause of -EBADMSG */
	int error; /* the first: -EBADMSG, -E2BIG past a limit, or -ENOMEM */
};

/* Keeps a field of the Profile message if it is an entry of a table. */
void pprof_tables_add(struct pprof_tables *tables, const struct protobuf_field *field);

/* Sets the profile that later calls fill. */
void pprof_tables_use(struct pprof_tables *tables, struct profile *profile);

/* After an error, these give "", 0 and no frames. The text is valid until the next entry. */
const char *pprof_tables_text(struct pprof_tables *tables, uint64_t index);
uint32_t pprof_tables_string(struct pprof_tables *tables, uint64_t index);

/* Appends the frames of a packed list of locations to `stack`, of PPROF_MAX_DEPTH places. */
void pprof_tables_stack(struct pprof_tables *tables, struct reader ids, uint32_t *stack,
			size_t *depth);

/* Keeps `err` if it is the first. */
void pprof_tables_fail(struct pprof_tables *tables, int err);

void pprof_tables_free(struct pprof_tables *tables);
