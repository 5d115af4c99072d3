"""Work on several threads, with the results in order."""

import itertools
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor


def ordered_map[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], workers: int, ahead: int
) -> Iterator[Result]:
    """`map`, with at most `ahead` results made before they are asked for. `items` may be endless."""
    with ThreadPoolExecutor(workers) as pool:
        jobs = (pool.submit(function, item) for item in items)
        pending = deque(itertools.islice(jobs, ahead))
        for job in jobs:
            pending.append(job)
            yield pending.popleft().result()
        yield from (job.result() for job in pending)
