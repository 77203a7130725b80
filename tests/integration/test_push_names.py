"""The names and labels under which cprof-push sends: they hold across restarts."""

import random
import uuid

import pytest

from pprof_files import Sample, Segment
from senders import both_protocols

pytestmark = pytest.mark.host_only

ID = "0123456789abcdef" * 4
UID = "1b2c3d4e-0000-4000-8000-123456789abc"
LONG = "a-name-that-leaves-no-room-for-all-of-the-hash-in-it"


def names_of(host, server, cases):
    """The service of each case, which is the labels of a sample."""
    Segment(host.store).append(*(Sample((str(n),), **labels) for n, labels in enumerate(cases)))
    host.once(server.url)
    services = {int(stack[0]): service for service, stack in server.counts()}
    return [services[n] for n in range(len(cases))]


def test_units_and_comms_that_hold_across_restarts_keep_their_names(host, server):
    units = ["nginx.service", "init.scope", "getty@tty1.service", "user@1000.service",
             "postgresql@15-main.service", "ceph-osd@112.service", f"ceph-{UID}@osd.3.service",
             "worker-1.scope", "machine-101.scope", "machine-web\\x2d101.scope", "run-jobs.service",
             "run-user-1000.mount", "containerd.service", "docker.service", "redis-6379.service",
             "openvpn@10-8-0-0.service", "autossh@2222-10.0.0.1-22.service", "run-2fa.service",
             "postgresql@16-2024-main.service", "tunnel@8080-db:5432-prod.service",
             "run-p2p.service", "run-u2f-server.service"]
    comms = ["nginx", "ksoftirqd/127", "kswapd0", "jbd2/sda1-8", "irq/124-nvme0q1", "worker-1",
             "kworker/R-xfs", "php-fpm8.2", "GC Thread#0", "redis-6379"]
    cases = [{"unit": unit} for unit in units] + [{"comm": comm} for comm in comms]
    cases += [{"unit": "web.service", "container": ID},
              {"unit": "web1/cron.service", "container": "web1"},
              {"unit": f"{ID[:12]}/cron.service", "container": ID, "pod": "shop/web-0"},
              {"comm": "sshd", "container": "web1"}]
    named = [{"process": "other", "pid": 4711, **case} for case in cases]
    assert names_of(host, server, named) == [
        *units, *comms, "web.service", "cron.service", "cron.service", "sshd"]


def test_what_does_not_hold_goes_by_its_process(host, server):
    cases = [{"unit": unit} for unit in (
        "session-4711.scope", "session-c2.scope", "run-u12.service", "run-p4711-i5011.service",
        f"run-r{ID[:32]}.scope", "run-4711.scope", f"libpod-conmon-{ID}.scope",
        f"{ID}-2f4a.service", "sshd@12-10.0.0.1:22-10.0.0.2:5555.service",
        "sshd@3-fe80::1:22-fe80::2:5555.service", "systemd-coredump@3-4711-0.service",
        f"job@{UID}.service", f"tmux-spawn-{UID}.scope", f"snap.lxd.lxc.{UID}.scope",
        "app-gnome-firefox-4711.scope", "machine-qemu\\x2d12\\x2ddb.scope",
        f"machine-web\\x2d{ID[:16]}.scope", f"{UID}.task.scope", "web1/session-9.scope",
        "sshd@7-8195-4711_5011-0.service", "sshd@12-unknown.service")]
    cases += [{"unit": unit, "container": ID} for unit in
              ("", f"docker-{ID}.scope", "containerd.service", "ffffffffffff/containerd.service",
               "snap.docker.dockerd.service")]
    cases += [{"unit": "k3s.service", "container": ID, "pod": UID}]
    cases += [{"comm": comm} for comm in
              ("Thread-31", "pool-12-thread-", "iou-wrk-812", "php-4711", "job:4712")]
    named = [{"process": "python3 app.py", "pid": 4711, "thread": 4712, **case} for case in cases]
    assert names_of(host, server, named) == ["python3 app.py"] * len(cases)


def test_where_no_process_is_known_the_comm_loses_its_number(host, server):
    cases = [{"comm": comm} for comm in ("kworker/u16:3", "kworker/3:1H", "vhost-812")]
    cases += [{"comm": "vim", "unit": "session-3.scope"}, {"comm": "", "container": ID}]
    assert names_of(host, server, cases) == ["kworker", "kworker", "vhost", "vim",
                                             "unknown_service"]


def test_a_pod_goes_by_its_workload(host, server):
    workloads = {
        "web-7d9f8c6b5d-x2k4z": "web", "api-2-6f4b5c9d8-bcdfg": "api-2", "db-0": "db",
        "kafka-broker-112": "kafka-broker", "kube-proxy-9qvzt": "kube-proxy",
        "backup-29012345-w8n2m": "backup", "shard-29012345-3-w8n2m": "shard",
        "etl-7-w8n2m": "etl", "postgres-db-1": "postgres-db", "debug": "debug",
        "elastic-heartbeat-x2k4z": "elastic-heartbeat", "worker-x2k4z-bcdfg": "worker",
        "my-redis": "my-redis", "app-sftpgw-x2k4z": "app-sftpgw", f"{LONG}-7d9f8x2k4z": LONG}
    cases = [{"pod": f"shop/{pod}", "container": ID, "unit": unit} for pod in workloads
             for unit in ("", f"cri-containerd-{ID}.scope", "containerd.service")]
    assert names_of(host, server, cases) == [name for name in workloads.values() for _ in range(3)]


def test_a_static_pod_of_the_system_loses_the_name_of_its_node(host, server):
    cases = [{"pod": f"kube-system/etcd-{node}"} for node in ("db-1", "db-1.example.org")]
    assert names_of(host, server, cases) == ["etcd", "etcd"]


def restart(chance, number):
    """A sample of each kind of container, of a login and of a worker of the kernel."""
    def made_up(letters, size):
        return "".join(chance.choices(letters, k=size))

    own = made_up("0123456789abcdef", 64)
    pod = f"shop/web-{made_up('456789bcdf', 10)}-{made_up('bcdfghjklmnpqrstvwxz2456789', 5)}"
    task = f"{uuid.UUID(own[:32])}.task"
    return [Sample(("f",), pid=1000 + number, **labels) for labels in (
        *({"unit": unit, "container": own, "pod": pod, "container_name": "app", "process": "java"}
          for unit in ("", f"cri-containerd-{own}.scope", "containerd.service")),
        *({"unit": unit, "container": own, "process": "redis"}
          for unit in ("", f"docker-{own}.scope", f"libpod-{own}.scope")),
        {"unit": f"{task}.scope", "container": task, "process": "envoy"},
        {"unit": f"session-{number}.scope", "process": "bash"},
        {"unit": f"sshd@{number}-10.0.0.1:22-10.0.0.2:{30000 + number}.service", "process": "sshd"},
        {"comm": f"kworker/u16:{number}", "process": "kworker"})]


@both_protocols
def test_a_thousand_restarts_and_logins_add_no_name_and_no_series(host, server):
    def series():
        host.once(server.url)
        return {frozenset(push.labels.items()) for push in server.taken}

    chance = random.Random(1)
    segment = Segment(host.store, seconds=1).append(*restart(chance, 0))
    before = series()
    for first in range(1, 1001, 100):
        segment.append(*(one for n in range(first, first + 100) for one in restart(chance, n)))
    assert series() == before and server.compact().counts().total() == 1001 * 10
    assert sorted(dict(labels)["service_name"] for labels in before) == [
        "bash", "envoy", "kworker", "redis", "sshd", "web"]


def in_pods(host):
    Segment(host.store).append(
        *(Sample(("f",), container=f"{n}" * 64, pod=f"shop/db-{n // 2}", container_name=name)
          for n, name in enumerate(["postgres", "exporter"] * 2)),
        Sample(("f",), unit="web1/cron.service", container="web1"))


@pytest.mark.parametrize("args, expected", [
    ([], [("shop", "exporter", None, 2), ("shop", "postgres", None, 2), (None, "web1", None, 1)]),
    (["--pod-label"], [*(("shop", name, f"db-{n}", 1) for name in ("exporter", "postgres")
                         for n in range(2)), (None, "web1", None, 1)]),
    (["--pod-label", "--label=container=c", "--label=namespace=n", "--label=pod=p"],
     [("n", "c", "p", 4), ("n", "c", "p", 1)]),
])
def test_the_namespace_and_the_container_are_labels_and_the_users_win(host, server, args, expected):
    in_pods(host)
    host.once(server.url, *args)
    assert sorted(((*map(push.labels.get, ("namespace", "container", "pod")),
                    push.profile.counts.total()) for push in server.compact().taken),
                  key=str) == sorted(expected, key=str)
