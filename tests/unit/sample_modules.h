/* For tests that ask a real module set, with real workers, about the files of sample_files.h. */
#pragma once

#include "resolve/module/module.h"
#include "sample_files.h"

struct sample_modules {
	struct worker_pool *pool;
	struct module_set *set;
	struct module *module; /* the last answer */
};

extern struct sample_modules sample;

/*
 * A suite's .init and .fini. They also build one.so and two.so: of one size and layout, each with
 * a function of its name and a static one, hidden_one or hidden_two.
 */
void sample_modules_start(void);
void sample_modules_stop(void);

/* Starts anew, as another run of cprof would. The cache folder is "cache" unless one is given. */
void sample_modules_restart(struct module_config config);

/* A mapping that was made just now, by a process that is gone. Its path lasts until the next. */
struct module_source sample_source(const char *name);

/* Waits for the module, which lasts until the next call. */
struct module *sample_find(struct module_source source);

/* Whether the module of a new mapping of the file has the function. */
bool sample_defines(const char *name, const char *function);

struct module_counts sample_counts(void);

/* How many warnings so far hold the text. */
int sample_warnings(const char *text);
