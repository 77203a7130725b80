#include "sample_modules.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"

struct sample_modules sample;

void sample_modules_start(void)
{
	sample_folder_enter();
	sample_write("a.c", "static int HIDDEN(int x) { return x; }\n"
			    "int NAME(int x) { return HIDDEN(x); }\n");
	sample_run("mkdir -m 700 cache && for name in one two; do cc -g -shared -fPIC -nostdlib "
		   "-Wl,--build-id -DNAME=$name -DHIDDEN=hidden_$name a.c -o $name.so; done");
	cr_assert_eq(dup2(open("log", O_WRONLY | O_CREAT, 0600), STDERR_FILENO), STDERR_FILENO);
	sample_modules_restart((struct module_config){ 0 });
}

static void stop_modules(void)
{
	worker_pool_stop(sample.pool);
	module_drop(sample.module);
	module_set_free(sample.set);
	sample = (struct sample_modules){ 0 };
}

void sample_modules_stop(void)
{
	stop_modules();
	sample_folder_leave();
}

void sample_modules_restart(struct module_config config)
{
	char cache[PATH_MAX];

	stop_modules();
	if (!config.cache_dir)
		config.cache_dir = realpath("cache", cache);
	cr_assert_eq(worker_pool_start(&sample.pool), 0);
	sample.set = module_set_new(sample.pool, &config);
	cr_assert(sample.set);
}

struct module_source sample_source(const char *name)
{
	static char path[PATH_MAX];
	unsigned long generation = 0;
	int fd = open(name, O_RDONLY | O_NONBLOCK);
	struct stat status;

	cr_assert(fd >= 0 && !fstat(fd, &status) && realpath(name, path));
	(void)ioctl(fd, FS_IOC_GETVERSION, &generation);
	close(fd);
	return (struct module_source){ .path = path,
				       .device = status.st_dev,
				       .inode = status.st_ino,
				       .inode_generation = generation,
				       .time = clock_monotonic(),
				       .tid = INT_MAX };
}

static void keep(void *context, struct module *module)
{
	*(struct module **)context = module;
}

struct module *sample_find(struct module_source source)
{
	module_drop(sample.module);
	sample.module = NULL;
	module_set_find(sample.set, &source, keep, &sample.module);
	worker_pool_wait(sample.pool);
	cr_assert(sample.module);
	return sample.module;
}

bool sample_defines(const char *name, const char *function)
{
	const struct index *index = module_index(sample_find(sample_source(name)));

	return index && index_defines(index, function);
}

struct module_counts sample_counts(void)
{
	struct module_counts counts;

	module_set_counts(sample.set, &counts);
	return counts;
}

int sample_warnings(const char *text)
{
	return (int)strtol(sample_run("grep -c '%s' log || true", text), NULL, 10);
}
