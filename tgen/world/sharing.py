"""Letting everyone who asks for the same thing at the same time share one piece of work."""

import threading
from collections.abc import Callable, Hashable
from concurrent.futures import CancelledError, Future
from typing import Any

from tgen.world.errors import BusyError, ClosedError
from tgen.world.pool import Priority


class Work:
    """Something in progress, and who wants it."""

    future: Future[Any]

    def __init__(self, key: Hashable, priority: Priority) -> None:
        self.key = key
        self.priority = priority
        self.claims: set[Claim] = set()
        self.on_promotion: list[Callable[[], None]] = []
        """Called when a request joins batch work."""

    def promote(self) -> None:
        if self.priority is Priority.BATCH:
            self.priority = Priority.REQUEST
            for callback in list(self.on_promotion):
                callback()


class Claim(Future[Any]):
    """One caller's share. Cancelling the last one drops the work, unless it has begun."""

    def __init__(self, shared: "SharedWork", work: Work, pick: Callable[[Any], Any]) -> None:
        super().__init__()
        self.work = work
        self._shared = shared
        self._pick = pick

    def cancel(self) -> bool:
        if self._shared.withdraw(self) and super().cancel():
            self.set_running_or_notify_cancel()  # Or `concurrent.futures.wait` would wait for ever.
        return self.cancelled()

    def settle(self) -> None:
        try:
            result = self._pick(self.work.future.result())
        except CancelledError:
            self.set_exception(ClosedError())
        except Exception as error:
            self.set_exception(error)
        else:
            self.set_result(result)


class SharedWork:
    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._lock = threading.Lock()
        self._works: dict[Hashable, Work] = {}
        self._counted: set[Work] = set()
        self._closed = False

    def claim(
        self,
        key: Hashable,
        start: Callable[[Work], Future[Any]],
        pick: Callable[[Any], Any],
        priority: Priority,
        *,
        counted: bool,
    ) -> Claim:
        """A future of `pick(result)`. `start` runs only if nobody has started `key` yet.

        Work that is `counted` is refused when the limit has been reached.
        """
        with self._lock:
            if self._closed:
                raise ClosedError
            work = self._works.get(key)
            if counted and work not in self._counted and len(self._counted) >= self._limit:
                raise BusyError(
                    f"{self._limit} chunks are being waited for already. Try again in a moment."
                )
            is_new = work is None
            if work is None:
                work = Work(key, priority)
                work.future = start(work)
                self._works[key] = work
            claim = Claim(self, work, pick)
            work.claims.add(claim)
            if counted:
                self._counted.add(work)
        if is_new:
            work.future.add_done_callback(lambda done: self._finish(key, done))
        elif priority is Priority.REQUEST:
            work.promote()
        return claim

    def withdraw(self, claim: Claim) -> bool:
        work = claim.work
        with self._lock:
            if claim not in work.claims or (len(work.claims) == 1 and work.future.running()):
                return False
            work.claims.remove(claim)
            if work.claims:
                return True
            self._forget(work)
        work.future.cancel()
        return True

    def close(self) -> None:
        """Fail every claim, now and from now on."""
        with self._lock:
            self._closed = True
            claims = [claim for work in self._works.values() for claim in work.claims]
            for work in list(self._works.values()):
                work.claims.clear()
                self._forget(work)
        for claim in claims:
            claim.set_exception(ClosedError())

    def _finish(self, key: Hashable, done: Future[Any]) -> None:
        with self._lock:
            work = self._works.get(key)
            if work is None or work.future is not done:
                return
            self._forget(work)
            claims, work.claims = work.claims, set()
        for claim in claims:
            claim.settle()
        work.on_promotion.clear()

    def _forget(self, work: Work) -> None:
        self._counted.discard(work)
        if self._works.get(work.key) is work:
            del self._works[work.key]
