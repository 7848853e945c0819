"""The perception-action loop of *Task-Based Adaptive Transmit Beamforming*, turned inside out.

It asks for the lines A_t and is told their values y_t, so it never holds a full frame.
"""

from dataclasses import replace
from functools import partial
from time import perf_counter

import numpy as np

from workbench.core.budget import AdaptiveBudget
from workbench.core.errors import InputError
from workbench.core.perception import Perception
from workbench.core.plan import Plan
from workbench.core.policies import choose
from workbench.core.settings import LoopSettings
from workbench.core.step import LateBelief, LoopProblem, Request, Step


class Loop:
    def __init__(
        self, perception: Perception, settings: LoopSettings, line_count: int, is_still: bool = False
    ) -> None:
        self.plan, self._perception = Plan(settings, line_count), perception
        self._rng, self._budget = np.random.default_rng(settings.seed), AdaptiveBudget()
        self._age = np.full(line_count, np.inf)
        self._frame = self._scanned = 0  # The second leaves out an opening title card.
        self._request: Request | None = None
        self._is_still, self._full, self._seconds = is_still, False, 0.0

    def ask(self, available: np.ndarray | None = None) -> np.ndarray:
        """Action: A_t, the K lines among those `available` (bool) that the policy expects most from."""
        if self._request is None:
            started, (settings, policy) = perf_counter(), self.plan.at(self._frame)
            available = np.ones(len(self._age), bool) if available is None else available
            evidence = self._perception.evidence(self._scanned, self._age)
            chosen, scores = choose(policy, evidence, available, self._budget.limit(settings), self._rng)
            self._full = self._is_still or settings.is_full(self._frame, self._scanned)
            lines = available if self._full else np.isin(evidence.numbers, chosen)
            self._request = Request(settings=settings, lines=lines, scores=scores)
            self._seconds = perf_counter() - started
        return np.flatnonzero(self._request.lines)

    def tell(self, values: np.ndarray, time_s: float = np.nan) -> tuple[Step, LateBelief]:
        """Perception: from y_t to the measurement f(x_t), its band, and the saliency S_t for A_t+1."""
        if (request := self._request) is None:
            raise InputError("ask for a frame's lines before telling their values")
        started, blank = perf_counter(), not values.any()
        step, belief = (
            self._perception.skip(request, LoopProblem.BLANK) if blank else self._see(request, values)
        )
        self._request, self._frame = None, self._frame + 1
        self._scanned += bool(self._scanned or not blank)
        if not blank:
            self._age = np.where(request.lines, 0, self._age) + 1
        if not (blank or self._full):
            self._budget.update(step)
        return replace(step, time_s=time_s, seconds=self._seconds + perf_counter() - started), belief

    def _see(self, request: Request, values: np.ndarray) -> tuple[Step, LateBelief]:
        failed = partial(self._perception.skip, request, LoopProblem.NUMERICAL)
        try:
            posterior = self._perception.sample(request, values)  # x_t ~ p(x_t | y_0..t)
            step, belief = self._perception.read(request, posterior)  # f(x_t), and S_t by Eq. 2
        except FloatingPointError:
            return failed()
        return (step, belief) if step.problem or np.isfinite(step.estimate[0]) else failed()
