/* The unit, the container and the pod of the paths that systemd and the container runtimes make. */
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

#define UID "1b2c3d4e-0000-4000-8000-123456789abc"
#define NGINX "/system.slice/nginx.service"

/* `own` is the start of the path, as far as it leads to cprof's own root. */
static bool parse(struct cgroup_labels *labels, const char *path, const char *own, const char *unit)
{
	struct buffer names = { 0 };
	bool in_unit;

	buffer_append(&names, "", 0);
	for (const char *end = path + strlen(path), *slash; end > path; end = slash) {
		slash = memrchr(path, '/', end - path);
		buffer_append(&names, slash + 1, end - slash - 1);
		buffer_append_byte(&names, 0);
	}
	memset(labels, 'x', sizeof(*labels));
	in_unit = cgroup_labels_parse(
		labels, (struct cgroup_names){ names.data, names.size, strlen(own) }, unit);
	buffer_free(&names);
	return in_unit;
}

static void expect_labels(const char *path, const char *unit, const char *container)
{
	struct cgroup_labels labels;

	parse(&labels, path, "", NULL);
	cr_expect_str_eq(labels.unit, unit, "%s: unit %s", path, labels.unit);
	cr_expect_str_eq(labels.container, container, "%s: container %s", path, labels.container);
}

static void expect_pod(const char *path, const char *uid)
{
	struct cgroup_labels labels;

	parse(&labels, path, "", NULL);
	cr_expect_str_eq(labels.pod, uid, "%s: pod %s", path, labels.pod);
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
	expect_labels("/system.slice/docker-" ID ".scope/system.slice/cron.service",
		      "0123456789ab/cron.service", ID);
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
	cgroup_labels_parse(&labels, (struct cgroup_names){ "a.service", strlen("a.service"), 0 },
			    NULL);
	cr_assert_str_empty(labels.unit);
}

Test(cgroup_labels, guests_go_by_their_names_and_keep_their_units_apart)
{
	expect_labels("/lxc.payload.web1" NGINX, "web1/nginx.service", "web1");
	expect_labels("/lxc.payload/web1/init.scope", "web1/init.scope", "web1");
	expect_labels("/lxc/101/ns" NGINX, "101/nginx.service", "101");
	expect_labels("/machine.slice/systemd-nspawn@web1.service/payload" NGINX,
		      "web1/nginx.service", "web1");
	expect_labels("/machine.slice/machine-web\\x2d1.scope/payload", "machine-web\\x2d1.scope",
		      "web-1");
	expect_labels("/nomad.slice/share.slice/" UID ".web.scope", UID ".web.scope", UID ".web");
}

Test(cgroup_labels, what_runs_a_guest_is_not_in_it)
{
	expect_labels("/lxc.monitor.web1", "", "");
	expect_labels("/machine.slice/systemd-nspawn@web1.service/supervisor",
		      "systemd-nspawn@web1.service", "");
	expect_labels("/machine.slice/machine-qemu\\x2d1\\x2dvm.scope/libvirt",
		      "machine-qemu\\x2d1\\x2dvm.scope", "");
}

Test(cgroup_labels, a_target_is_the_hosts_unit_unless_it_names_a_container)
{
	const char *path = "/machine.slice/systemd-nspawn@web1.service/payload" NGINX;
	struct cgroup_labels labels;

	cr_expect(parse(&labels, NGINX, "", "nginx.service"));
	cr_expect(!parse(&labels, NGINX, "", "web1/nginx.service"));
	cr_expect(!parse(&labels, path, "", "nginx.service"));
	cr_expect(!parse(&labels, path, "", "system.slice"));
	cr_expect(parse(&labels, path, "", "web1/nginx.service"));
	cr_expect(parse(&labels, path, "", "systemd-nspawn@web1.service"));
	cr_expect(parse(&labels, path, "", "machine.slice"));
}

Test(cgroup_labels, the_container_that_cprof_runs_in_is_its_host)
{
	struct cgroup_labels labels;

	cr_expect(parse(&labels, "/lxc.payload.web1" NGINX, "/lxc.payload.web1", "nginx.service"));
	cr_expect_str_eq(labels.unit, "nginx.service");
	parse(&labels, "/lxc.payload.web1/lxc.payload.in" NGINX, "/lxc.payload.web1", NULL);
	cr_expect_str_eq(labels.unit, "in/nginx.service");
}

Test(cgroup_labels, a_pod_has_the_same_uid_under_each_driver)
{
	expect_pod(POD_SLICE "/cri-containerd-" ID ".scope", UID);
	expect_pod("/kubepods/besteffort/pod" UID "/" ID, UID);
	expect_pod("/system.slice/containerd.service/kubepods-" POD ".slice:cri-containerd:" ID,
		   UID);
	expect_pod("/kubelet.slice/kubelet-kubepods.slice/kubelet-kubepods-" POD ".slice", UID);
	expect_pod("/kubepods/burstable/pod" HALF, HALF);
	expect_pod("/kubepods/podman", "");
	expect_pod("/machine.slice/machine-libpod_pod_" ID ".slice", "");
}
