/* The unit and the container of the paths that systemd and the container runtimes make. */
#include <criterion/criterion.h>
#include <string.h>

#include "base/buffer.h"
#include "proc/cgroup_labels.h"

#define HALF "0123456789abcdef0123456789abcdef"
#define ID HALF HALF
#define OTHER_ID HALF "ffffffffffffffffffffffffffffffff"
#define POD "pod1b2c3d4e_0000_4000_8000_123456789abc"
#define POD_SLICE "/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-" POD ".slice"
#define USER "/user.slice/user-1000.slice"

static void expect_labels(const char *path, const char *unit, const char *container)
{
	struct buffer names = { 0 };
	struct cgroup_labels labels;

	for (const char *end = path + strlen(path), *slash; end > path; end = slash) {
		slash = memrchr(path, '/', end - path);
		buffer_append(&names, slash + 1, end - slash - 1);
		buffer_append_byte(&names, 0);
	}
	memset(&labels, 'x', sizeof(labels));
	cgroup_labels_parse(&labels, names.data, names.size);
	cr_expect_str_eq(labels.unit, unit, "%s: unit %s", path, labels.unit);
	cr_expect_str_eq(labels.container, container, "%s: container %s", path, labels.container);
	buffer_free(&names);
}

Test(cgroup_labels, units_of_the_system)
{
	expect_labels("", "", "");
	expect_labels("/system.slice", "", "");
	expect_labels("/init.scope", "init.scope", "");
	expect_labels("/system.slice/nginx.service", "nginx.service", "");
	expect_labels("/system.slice/system-getty.slice/getty@tty1.service", "getty@tty1.service",
		      "");
	expect_labels("/system.slice/systemd-udevd.service/udev", "systemd-udevd.service", "");
	expect_labels("/system.slice/mnt-a\\x2db.mount", "mnt-a\\x2db.mount", "");
}

Test(cgroup_labels, a_user_has_sessions_and_units)
{
	expect_labels(USER "/session-3.scope", "session-3.scope", "");
	expect_labels(USER "/user@1000.service/app.slice/sync.service", "sync.service", "");
	expect_labels(USER "/user@1000.service/app.slice", "user@1000.service", "");
}

Test(cgroup_labels, containers_under_the_systemd_driver)
{
	expect_labels("/system.slice/docker-" ID ".scope", "docker-" ID ".scope", ID);
	expect_labels("/system.slice/nerdctl-" ID ".scope", "nerdctl-" ID ".scope", ID);
	expect_labels("/machine.slice/libpod-" ID ".scope/container", "libpod-" ID ".scope", ID);
	expect_labels(USER "/user@1000.service/user.slice/libpod-" ID ".scope",
		      "libpod-" ID ".scope", ID);
	expect_labels(POD_SLICE "/cri-containerd-" ID ".scope", "cri-containerd-" ID ".scope", ID);
	expect_labels(POD_SLICE "/crio-" ID ".scope/container", "crio-" ID ".scope", ID);
}

Test(cgroup_labels, containers_under_the_cgroupfs_driver)
{
	expect_labels("/docker/" ID, "", ID);
	expect_labels("/default/" ID, "", ID);
	expect_labels("/libpod_parent/libpod-" ID, "", ID);
	expect_labels("/kubepods/besteffort/" POD "/" ID, "", ID);
	expect_labels("/kubepods/burstable/" POD "/crio-" ID, "", ID);
	expect_labels("/system.slice/containerd.service/kubepods-" POD ".slice:cri-containerd:" ID,
		      "containerd.service", ID);
	expect_labels("/system.slice/web.service/libpod-payload-" ID, "web.service", ID);
}

Test(cgroup_labels, the_innermost_unit_and_container_win)
{
	expect_labels("/system.slice/docker-" ID ".scope/system.slice/cron.service", "cron.service",
		      ID);
	expect_labels("/docker/" OTHER_ID "/kubepods/" POD "/" ID, "", ID);
}

Test(cgroup_labels, what_only_resembles_a_container_is_none)
{
	expect_labels("/machine.slice/libpod-conmon-" ID ".scope", "libpod-conmon-" ID ".scope",
		      "");
	expect_labels(POD_SLICE "/crio-conmon-" ID, "", "");
	expect_labels(POD_SLICE, "", "");
	expect_labels("/docker/" HALF, "", "");
	expect_labels("/docker/0" ID, "", "");
	expect_labels("/system.slice/run-" ID ".mount", "run-" ID ".mount", "");
}

Test(cgroup_labels, a_name_that_is_too_long_or_has_no_end_is_passed_over)
{
	struct cgroup_labels labels;

	expect_labels("/a.service/" ID ID ID ID ".service", "a.service", "");
	cgroup_labels_parse(&labels, "a.service", strlen("a.service"));
	cr_assert_str_empty(labels.unit);
}
