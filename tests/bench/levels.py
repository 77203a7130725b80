"""Judges whether a measure of the soak has levelled off, from its value in each third of the run.

The first third is for filling caches, so growth after it counts only if it then goes on.
"""

# What the last third may have on top of the second, since a measure swings with the load.
# Two steps in a row of over two thirds of this are steady growth.
SLACK = {"resident MB": 3, "resident MB of helpers": 2, "processes": 3, "descriptors": 24,
         "entries of processes": 100, "entries of threads": 100, "entries of runtimes": 50,
         # Ever rarer pages of the JVM and node get their first sample, so the steps shrink slowly.
         "entries of chunks": 800}
OTHER_SLACK = 30  # entries of any other hash map, or kB of any other map

# In a run of fewer seconds, caches are still filling at its end. It has three times the slack.
SHORT_RUN = 300

BOUNDS = {
    "indexes in memory": 2 * 512,  # the bound of unused ones, and those of an interval
    "entries of counts": 4096,  # what one of the two maps holds, as each drain empties one
    "cached indexes": 2048 + 16,  # the folder's own bound, and each worker may be adding one
    "files with unwind rows": 2 * 64 + 40,  # those of two sweeps, and those of live processes
}


def is_swinging(name: str) -> bool:
    """A backlog raises these for a moment, so a third has their median. Others have their peak."""
    return name not in ("resident MB", "entries of chunks", "cached indexes",
                        "files with unwind rows")


def has_levelled_off(name: str, thirds: list[float], is_short: bool = False) -> bool:
    if name in BOUNDS:
        return max(thirds) <= BOUNDS[name]
    slack = SLACK.get(name, OTHER_SLACK) * (3 if is_short else 1)
    first_step, last_step = thirds[1] - thirds[0], thirds[2] - thirds[1]
    return last_step <= slack and min(first_step, last_step) <= slack * 2 / 3
