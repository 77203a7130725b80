"""Judges whether a measure of the soak has levelled off, from its value in each third of the run.

The first third is for filling caches, so growth after it counts only if it then goes on.
"""

# What the last third may have on top of the second, since a measure swings with the load.
# Two steps in a row of over two thirds of this are steady growth.
SLACK = {"resident MB": 3, "descriptors": 16, "chunks of unwind rows": 400,
         "other BPF map entries": 400}

BOUNDS = {
    "cached indexes": 2048 + 16,  # the folder's own bound, and each worker may be adding one
    "files with unwind rows": 2 * 64 + 40,  # those of two sweeps, and those of live processes
}


def has_levelled_off(name, thirds):
    if name in BOUNDS:
        return max(thirds) <= BOUNDS[name]
    first_step, last_step = thirds[1] - thirds[0], thirds[2] - thirds[1]
    return last_step <= SLACK[name] and min(first_step, last_step) <= SLACK[name] * 2 / 3
