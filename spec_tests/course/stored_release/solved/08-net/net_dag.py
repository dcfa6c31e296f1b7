"""Find the race in the scheduler

This scheduler runs a chain of operators correctly. On a net with branches it is right most of the
time, and now and then an operator starts before its input is ready. Find out why, and mend it.

    self._parents[i]     the set of positions that operator i must wait for: your last exercise
    self._children[i]    the positions of those that wait for operator i
    self._threads        a pool of threads; submit(f, ...) has one of them call f
    self._run_operator   runs one operator, and puts the result or the error into a Future
    wait(futures, return_when=FIRST_COMPLETED).done    waits, and gives those that have finished

Check:  python -m exercises check net-dag
Stuck:  python -m exercises hint net-dag
"""

from concurrent.futures import FIRST_COMPLETED, Future, wait


class DAGNet:  # Your methods go into the real class, which has the rest.

    def Run(self) -> bool:
        waiting_for = [len(parents) for parents in self._parents]
        ready = [index for index, count in enumerate(waiting_for) if count == 0]
        running: dict[Future[bool], int] = {}
        try:
            while ready or running:
                # Few are handed out at a time, since each wait looks at all that are.
                while ready and len(running) < 64:
                    # Noted before it starts, or a Ctrl-C in between would lose track of it.
                    future: Future[bool] = Future()
                    running[future] = index = ready.pop()
                    self._threads.submit(self._run_operator, index, future)
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    future.result()  # raises what the operator raised
                    for child in self._children[running.pop(future)]:
                        waiting_for[child] -= 1
                        if waiting_for[child] == 0:
                            ready.append(child)
        finally:
            # After an error or Ctrl-C, no thread may go on writing blobs behind our back.
            wait([future for future in running if not future.cancel()])
        return True
