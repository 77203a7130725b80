"""pprof files and histories of a chosen length and sampling rate."""

from pprof_files import SECOND, Sample, Segment, encode

START = 1798000000


class Timed(Segment):
    """A segment of one interval."""

    def __init__(self, folder, seconds, rate, **options):
        super().__init__(folder, **options)
        self.seconds, self.period = seconds, SECOND // rate

    def _header(self):
        super()._header()
        self.fields[0] = (100, encode((1, self.time * SECOND), (2, self.seconds * SECOND)))
        self.fields = [(12, self.period) if field[0] == 12 else field for field in self.fields]


def timed(folder, counts, seconds=10, rate=100, start=START, **options):
    """
    Writes counts by folded stack, each of which starts with its comm, and gives the path. In the
    wait modes, a count is that many waits of a millisecond.
    """
    samples = [Sample(stack.split(";")[:0:-1], count, stack.split(";")[0])
               for stack, count in counts.items()]
    return Timed(folder, seconds, rate, start=start, **options).append(*samples).path
