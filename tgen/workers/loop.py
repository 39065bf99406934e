"""The one model of concurrency: coroutines on an event loop that has a thread of its own.

Whatever the coroutines share needs no lock. They hand CPU work to a `Pool`, and calls that block,
such as a store's, to `in_thread`. Other threads come in through `Loop.submit` and `Loop.run`.

Cancelling drops work that has not begun. What has begun is finished and returned, so that nothing
is stored after its task has ended; a task that was cancelled starts no more.
"""

import asyncio
import os
import sys
import threading
from collections import deque
from collections.abc import AsyncGenerator, Awaitable, Callable, Coroutine, Iterable
from concurrent.futures import Future, InvalidStateError, wait
from contextlib import suppress
from contextvars import copy_context
from functools import partial
from queue import SimpleQueue
from typing import Any, TypeVar

from tgen.errors import ClosedError
from tgen.workers.urgency import URGENCY, Urgency

T = TypeVar("T")
Work = Callable[[], Awaitable[T]]

_THREADS = 32
_CLOSING_SECONDS = 2


class Loop:
    """Starts on first use. `on_close` runs on the loop, just before its tasks are cancelled."""

    def __init__(self, *on_close: Callable[[], None]) -> None:
        self._on_close = on_close
        self._lock = threading.Lock()
        self._thread: threading.Thread | None = None
        self._closed = False
        self._stop = asyncio.Event()
        self._tasks: dict[Future[Any], asyncio.Task[None]] = {}

    def submit(
        self, work: Work[T], urgency: Urgency | None = None, *, for_user: bool = False
    ) -> Future[T]:
        """Start `work` from any thread. A user's future is settled off the loop, because its
        callbacks may block."""
        future: Future[T] = Future()

        def start() -> None:
            task = asyncio.create_task(self._settle(future, work, urgency or Urgency(), for_user))
            self._tasks[future] = task
            task.add_done_callback(partial(self._forget, future))

        with self._lock:
            if self._closed:
                raise ClosedError
            if self._thread is None:
                self._start()
            self._loop.call_soon_threadsafe(start)
        future.add_done_callback(self._pass_on_cancel)
        return future

    def run(self, work: Work[T], urgency: Urgency | None = None) -> T:
        """Block until `work` is done. Ctrl-C cancels it."""
        return result_of(self.submit(work, urgency))

    def close(self) -> None:
        """Unfinished futures fail with ClosedError."""
        with self._lock:
            if self._thread and not self._closed:
                self._loop.call_soon_threadsafe(self._stop.set)
            self._closed = True
        if self._thread not in (None, threading.current_thread()):
            self._thread.join()

    def _start(self) -> None:
        # Not the policy's kind: Jupyter and Dask choose one that has no pipes on Windows.
        self._loop: asyncio.AbstractEventLoop
        if sys.platform == "win32":
            self._loop = asyncio.ProactorEventLoop()
        else:
            self._loop = asyncio.SelectorEventLoop()
        self._thread = threading.Thread(target=self._turn, name="tgen-loop", daemon=True)
        self._thread.start()

    def _turn(self) -> None:
        self._loop.run_until_complete(self._stop.wait())
        for close in self._on_close:
            close()
        for task in (tasks := asyncio.all_tasks(self._loop)):
            task.cancel()
        if tasks:
            self._loop.run_until_complete(asyncio.wait(tasks, timeout=_CLOSING_SECONDS))
        self._loop.run_until_complete(asyncio.sleep(0))  # The pipes finish closing.
        for future in list(self._tasks):
            self._forget(future)
        self._loop.close()

    async def _settle(
        self, future: Future[T], work: Work[T], urgency: Urgency, for_user: bool
    ) -> None:
        URGENCY.set(urgency)
        try:
            settle = partial(future.set_result, await work())
        except Exception as error:
            settle = partial(future.set_exception, error)
        with suppress(InvalidStateError):  # It was cancelled.
            await in_thread(settle) if for_user else settle()

    def _forget(self, future: Future[Any], _: object = None) -> None:
        del self._tasks[future]
        if not future.done():
            with suppress(InvalidStateError):
                future.set_exception(ClosedError())

    def _pass_on_cancel(self, future: Future[Any]) -> None:
        if future.cancelled():
            future.set_running_or_notify_cancel()  # Or `concurrent.futures.wait` would miss it.
            with suppress(RuntimeError):  # The loop has closed.
                self._loop.call_soon_threadsafe(self._cancel, future)

    def _cancel(self, future: Future[Any]) -> None:
        if future in self._tasks:
            self._tasks[future].cancel()


def result_of(future: Future[T]) -> T:
    """Block for a result. An interruption cancels the work."""
    try:
        while not wait([future], timeout=0.25).done:
            pass  # Windows delivers no Ctrl-C during a wait.
        return future.result()
    finally:
        future.cancel()


async def finished(future: asyncio.Future[T]) -> T:
    """The future's outcome, even if this task is cancelled meanwhile."""
    while not future.done():
        with suppress(asyncio.CancelledError):
            await asyncio.wait([future])
    return future.result()


def stop_if_cancelled() -> None:
    """Act on a cancellation that `finished` has put off."""
    task = asyncio.current_task()
    if task and task.cancelling():
        raise asyncio.CancelledError


async def all_of(coroutines: Iterable[Coroutine[Any, Any, T]]) -> list[T]:
    """Their results, in order. The first failure cancels the rest, and none outlives the call."""
    tasks = [asyncio.create_task(coroutine) for coroutine in coroutines]
    try:
        return await asyncio.gather(*tasks)
    except (Exception, asyncio.CancelledError):
        for task in tasks:
            task.cancel()
        await finished(asyncio.gather(*tasks, return_exceptions=True))
        raise


async def in_order(works: Iterable[Work[T]], window: int) -> AsyncGenerator[T, None]:
    """Their results, with `window` of them under way. Closing it cancels those."""
    ahead = deque[asyncio.Future[T]]()
    try:
        for work in works:
            ahead.append(asyncio.ensure_future(work()))
            if len(ahead) >= window:
                yield await ahead.popleft()
        while ahead:
            yield await ahead.popleft()
    finally:
        abandon(ahead)


def abandon(tasks: Iterable[asyncio.Future[Any]]) -> None:
    """Cancel work whose outcome nobody will read, so that its failure is not logged either."""
    for task in tasks:
        task.cancel()
        task.add_done_callback(lambda ended: ended.cancelled() or ended.exception())


def in_thread(function: Callable[..., T], *arguments: Any) -> asyncio.Future[T]:
    """Make a call that may block, off the running loop and with its context variables."""
    return asyncio.wrap_future(_threads.submit(partial(copy_context().run, function, *arguments)))


class _Threads:
    """Not a ThreadPoolExecutor, which takes no work once the main thread has ended, and holds up
    the program's exit while a disk or a bucket hangs."""

    def __init__(self) -> None:
        self._calls = SimpleQueue[tuple[Callable[[], Any], Future[Any]]]()
        self._idle, self._unstarted = threading.Semaphore(0), threading.Semaphore(_THREADS)

    def submit(self, call: Callable[[], T]) -> Future[T]:
        future: Future[T] = Future()
        self._calls.put((call, future))
        if not self._idle.acquire(blocking=False) and self._unstarted.acquire(blocking=False):
            threading.Thread(target=self._serve, name="tgen-io", daemon=True).start()
        return future

    def _serve(self) -> None:
        while True:
            self._make(*self._calls.get())
            self._idle.release()

    def _make(self, call: Callable[[], T], future: Future[T]) -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(call())
            except BaseException as error:
                future.set_exception(error)


_threads = _Threads()
if sys.platform != "win32":
    os.register_at_fork(after_in_child=partial(_Threads.__init__, _threads))
