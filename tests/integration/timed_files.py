"""pprof files and histories of a chosen length and sampling rate."""

from pprof_files import Sample, Segment

START = 1798000000


def timed(folder, counts, seconds=10, rate=100, start=START, **options):
    """
    Writes counts by folded stack, each of which starts with its comm, and gives the path. In the
    wait modes, a count is that many waits of a millisecond.
    """
    samples = [Sample(stack.split(";")[:0:-1], count, stack.split(";")[0])
               for stack, count in counts.items()]
    return Segment(folder, start=start, seconds=seconds, rate=rate,
                   **options).append(*samples).path
