"""Whether a failed request is made again, and when.

A request that made no connection, or was turned away with 503 or 529, has up to five tries. A 429, or an overloaded
model provider, is waited for. After any other 5xx, a reset or a timeout the server may have acted, so only a request
that is safe to repeat is made again. Any other 4xx is final.
"""

import random
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from typing import TypeVar

from tenacity import AsyncRetrying, RetryCallState, retry_if_exception

from ..core import CallError, Fault, Halt
from ..logs import log
from .pacing import RateLimiter

MAX_TRIES = 5
MAX_WAIT_SECONDS = 120  # for one Retry-After, and for an endpoint that only throttles
_FIRST_CONTACT_TRIES = 3
_MAX_TIMEOUTS = 2
_MAX_THROTTLES = 100
_FIRST_BACKOFF = 0.25

Outcome = TypeVar("Outcome")


class RetryPolicy:
    """The retry rules for one call, with a count of how it has failed so far.

    Without `resend`, a request that may have been acted on is never made again. With `first_contact`, a server that
    cannot be reached is given up on sooner.
    """

    def __init__(self, role: str, rate_limiter: RateLimiter, *, resend: bool, first_contact: bool) -> None:
        self._role = role
        self._rate_limiter = rate_limiter
        self._resend = resend
        self._first_contact = first_contact
        self._faults: Counter[Fault] = Counter()
        self._began = time.monotonic()

    async def go_on(self, first_error: CallError, try_once: Callable[[], Awaitable[Outcome]]) -> Outcome:
        """Takes over after the first try, so that a request which succeeds pays nothing for retrying.

        Raises the last CallError when it gives up, or Halt if no other call would fare better.
        """
        unhandled = [first_error]

        async def next_try() -> Outcome:
            if unhandled:
                raise unhandled.pop()
            return await try_once()

        retrying = AsyncRetrying(
            retry=retry_if_exception(_is_retryable),
            after=self._count_failure,
            wait=self._seconds_to_wait,
            stop=self._should_stop,
            before_sleep=self._log_retry,
            reraise=True,
        )
        return await retrying(next_try)

    def _count_failure(self, state: RetryCallState) -> None:
        error = _last_error(state)
        self._faults[error.fault] += 1
        if error.fault is Fault.FATAL:
            raise self._halt(f"was refused: {error.cause}", error.fix)
        if (error.retry_after or 0) > MAX_WAIT_SECONDS:
            raise self._halt(f"was told to wait {error.retry_after:.0f} s: {error.cause}", "Wait that long.")
        if error.fault is Fault.THROTTLED and self._seconds_since_accepted() > MAX_WAIT_SECONDS:
            refusals = "been turned away" if (error.status or 0) >= 500 else "had only 429s"
            raise self._halt(f"has {refusals} for {MAX_WAIT_SECONDS} s: {error.cause}", error.fix)

    def _should_stop(self, state: RetryCallState) -> bool:
        error = _last_error(state)
        if error.fault is Fault.THROTTLED:
            return self._faults[Fault.THROTTLED] >= _MAX_THROTTLES
        if not self._resend and error.fault is not Fault.UNSENT:
            return True
        max_tries = _FIRST_CONTACT_TRIES if self._first_contact and error.unreachable else MAX_TRIES
        return self._failures_besides_throttles() >= max_tries or self._faults[Fault.TIMEOUT] >= _MAX_TIMEOUTS

    def _seconds_to_wait(self, state: RetryCallState) -> float:
        error = _last_error(state)
        backoff = self._backoff(error.fault)
        if error.retry_after is None:
            return backoff
        requested = error.retry_after * random.uniform(1, 1.1)
        if self._faults[Fault.THROTTLED] > 2:  # `Retry-After` has proved too short, as one rounded down to 0 does
            return max(requested, backoff)
        return requested

    def _backoff(self, fault: Fault) -> float:
        if fault is Fault.THROTTLED:
            # While other calls get through, the rate limiter spreads the load. A long wait would idle the server.
            max_steps = 4 if self._seconds_since_accepted() > 1 else 2
            steps = min(self._faults[Fault.THROTTLED], max_steps)
        else:
            steps = self._failures_besides_throttles()
        return _FIRST_BACKOFF * 2.0 ** (steps - 1) * random.uniform(0.5, 1)

    def _failures_besides_throttles(self) -> int:
        return self._faults.total() - self._faults[Fault.THROTTLED]

    def _seconds_since_accepted(self) -> float:
        """Since the endpoint last accepted any request, or since this call first failed if that is later."""
        return time.monotonic() - max(self._began, self._rate_limiter.last_accepted)

    def _log_retry(self, state: RetryCallState) -> None:
        error = _last_error(state)
        log.debug("retrying", role=self._role, fault=error.fault.name, status=error.status, wait=state.upcoming_sleep)

    def _halt(self, what_happened: str, fix: str) -> Halt:
        return Halt(f"The {self._role} {what_happened}", fix=f"{fix} Then resume the run.")


def _is_retryable(error: BaseException) -> bool:
    return isinstance(error, CallError) and error.fault is not Fault.REJECTED


def _last_error(state: RetryCallState) -> CallError:
    assert state.outcome
    error = state.outcome.exception()
    assert isinstance(error, CallError)
    return error
