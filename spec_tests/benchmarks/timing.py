"""A stopwatch for work on one thread, which other programs disturb little."""

import math
import time


def least_seconds(*works):
    """Return each work's least processor time, in four turns or a twentieth of a second."""
    best, rounds, end = [math.inf] * len(works), 0, time.thread_time() + 0.05
    while rounds < 4 or time.thread_time() < end:
        rounds += 1
        for index, work in enumerate(works):
            start = time.thread_time()
            work()
            best[index] = min(best[index], time.thread_time() - start)
    return best
