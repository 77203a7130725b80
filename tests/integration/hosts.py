"""Made-up histories of a small host, calm or with one planted event, and a judge of cprof explain.

Each service has its own kind of unrest: noise from one interval to the next, a slow wander, or a
daily swing. Jobs run every minute, some every five, and short-lived processes come at random.
"""

import json
import math
import random
from collections import namedtuple

from harness import cprof
from pprof_files import History, Sample

START = 1798000000 // 3600 * 3600
SECONDS, RATE = 10, 19
KINDS = ("spike", "step", "swap", "stall")
PROGRAMS = ("python3 billing.py", "java shop.jar", "node server.js", "nginx", "postgres",
            "redis-server", "envoy", "java com.shop.Search")
LEAVES = ("memcpy", "malloc", "free", "hash", "compare", "write", "read", "parse", "lookup")
WAITS = {"disk": ("io_schedule", "fsync"), "socket": ("sock_recvmsg", "recv"),
         "mutex": ("futex_wait", "__lll_lock_wait", "pthread_mutex_lock")}

Event = namedtuple("Event", "kind start end process function")


def poisson(rng, mean):
    if mean > 50:
        return max(0, round(rng.gauss(mean, math.sqrt(mean))))
    count, product, least = 0, rng.random(), math.exp(-mean)
    while product > least:
        count, product = count + 1, product * rng.random()
    return count


def during(start, end):
    """How much of an interval lies in that time."""
    return lambda time: max(0, min(end, time + SECONDS) - max(start, time)) / SECONDS


def every(period, phase, length):
    return lambda time: sum(during(start, start + length)(time) for start in
                            range(time - (time - phase) % period, time + SECONDS, period))


def unrest(rng):
    """A factor near 1, for each interval in turn."""
    memory, spread = rng.choice([(0, 0), (0, 0.2), (0.8, 0.15), (0.97, 0.15), (0.995, 0.2)])
    swing, length, phase = rng.choice([0, 0.1, 0.3]), rng.uniform(2, 24) * 3600, rng.random()
    state = [rng.gauss(0, spread)]

    def factor(time):
        state[0] = memory * state[0] + rng.gauss(0, spread * math.sqrt(1 - memory**2))
        return math.exp(state[0]) * (1 + swing * math.sin(2 * math.pi * (time / length + phase)))

    return factor


class Service:
    def __init__(self, rng, name, pid, load):
        self.name, self.pid, self.unrest = name, pid, unrest(rng)
        self.threads = range(pid, pid + rng.choice([1, 2, 4]))
        self.handlers = [(f"handle_{i}", "serve", "main") for i in range(rng.randint(2, 4))]
        weights = [1 / (rank + 1) for rank in range(rng.randint(4, 9))]
        self.stacks = [((rng.choice(LEAVES), f"step_{rank}", *rng.choice(self.handlers)),
                        load * weight / sum(weights)) for rank, weight in enumerate(weights)]

    def sample(self, stack, count, thread):
        return Sample(stack, count, self.name.split()[0], "", "", self.name, self.pid, thread)


class Host:
    """`extras` are loads beside the services' own: the service, a stack, and CPUs by time."""

    def __init__(self, seed, kind=None):
        self.rng = rng = random.Random(f"{seed} {kind}")
        self.end = START + rng.randint(2, 4) * 3600
        self.services = [Service(rng, name, 1000 + 100 * rank, rng.uniform(0.3, 1.5) / (rank + 1))
                         for rank, name in enumerate(rng.sample(PROGRAMS, rng.randint(3, 6)))]
        self.extras, self.stalls, self.retired = [], [], None
        self.has_waits = kind == "stall" or rng.random() < 0.3
        for period in [60] + rng.choice([[], [60], [300]]):
            service = rng.choice([rng.choice(self.services), Service(rng, "backup", 900, 0)])
            self.add(service, f"job_{period}", rng.uniform(0.4, 1.5),
                     every(period, rng.randrange(period), rng.randint(2, 15)))
        self.event = kind and self.plant(kind)

    def add(self, service, function, load, when):
        caller = self.rng.choice(service.handlers)
        for leaf, share in zip(self.rng.sample(LEAVES, 3), (0.6, 0.3, 0.1)):
            self.extras.append((service, (leaf, function, *caller),
                                lambda time, part=load * share: part * when(time)))

    def plant(self, kind):
        rng, service, function = self.rng, self.rng.choice(self.services), "guilty"
        start = rng.randrange(START + 600, self.end - 1500)
        lasting = rng.choice([self.end, rng.randrange(start + 1200, self.end)])
        end = {"spike": start + rng.randint(10, 90), "stall": start + rng.randint(10, 300)}.get(
            kind, lasting)
        if kind == "stall":
            stack = (*WAITS[rng.choice(list(WAITS))], function, *rng.choice(service.handlers))
            self.stalls.append((service, stack, rng.uniform(0.8, 6), during(start, end)))
        elif kind == "swap":
            service = max(self.services, key=lambda service: service.stacks[0][1])
            self.retired = service, during(start, end)
        elif rng.random() < 0.3:
            stack, load = service.stacks[0]
            more = max(load, 0.3) * (rng.uniform(2, 5) if kind == "spike" else rng.uniform(0.8, 2))
            self.extras.append((service, stack, lambda time: more * during(start, end)(time)))
            function = stack[1]
        else:
            service = rng.choice([service, service, Service(rng, "python3 report.py", 7000, 0)])
            load = rng.uniform(0.4, 3) if kind == "spike" else rng.uniform(0.25, 1)
            self.add(service, function, load, during(start, end))
        return Event(kind, start, end, service.name, function)

    def loads(self, time):
        for service in self.services:
            factor = service.unrest(time)
            gone = self.retired[1](time) if self.retired and self.retired[0] is service else 0
            for rank, (stack, load) in enumerate(service.stacks):
                yield service, stack, load * factor * (1 if rank else 1 - gone)
                if gone and not rank:
                    yield service, (stack[0], "guilty", *stack[2:]), load * factor * gone
        for service, stack, load in self.extras:
            yield service, stack, load(time)

    def samples(self, time):
        rng = self.rng
        for service, stack, load in self.loads(time):
            if count := poisson(rng, load * SECONDS * RATE):
                yield service.sample(stack, count, rng.choice(service.threads))
        for _ in range(poisson(rng, 3)):
            pid, name = rng.randrange(10000, 4000000), rng.choice(["sh", "sshd", "grep"])
            count = 1 + poisson(rng, rng.expovariate(1 / 3))
            yield Sample(("main",), count, name, "", "", name, pid, pid)

    def waits(self, time):
        """Each thread waits for work, and a little for the disk and a lock."""
        for service in self.services:
            yield service.sample(("epoll_wait", "serve", "main"), SECONDS * 900, service.pid)
            for kind in "disk", "mutex":
                yield service.sample((*WAITS[kind], *service.handlers[0]),
                                     1 + round(self.rng.gammavariate(2, 150)), service.pid)
        for service, stack, threads, when in self.stalls:
            if count := round(threads * when(time) * SECONDS * 1000):
                yield service.sample(stack, count, service.threads[-1])

    def write(self, folder):
        cpu, waits = (History(folder, START, SECONDS, RATE, mode) for mode in ("cpu", "offcpu"))
        while cpu.time < self.end:
            if self.has_waits:
                waits.append(*self.waits(cpu.time))
            cpu.append(*self.samples(cpu.time))
        return self

    def explain(self, folder):
        return json.loads(cprof("explain", "--store", folder, "--since", f"@{START}", "--until",
                                f"@{self.end}", "-f", "json").out)["rows"]

    def is_solved(self, rows):
        """The first finding has the event's process and function, and both its ends to a minute."""
        return bool(rows) and (
            rows[0]["root"] == self.event.process and self.event.function in rows[0]["path"]
            and rows[0]["change"] > 0 and abs(rows[0]["start"] - self.event.start) <= 60
            and abs(rows[0]["end"] - self.event.end) <= 60)
