"""How tbig and gig turn an echo posterior's scores into lines."""

import numpy as np

from workbench.core.policies import CENTRAL_SHARE, Choice, Evidence, comb, random, shares
from workbench.core.selection import gaussian_window, k_greedy
from workbench.echo.sector import LINES
from workbench.echo.settings import EchoSettings
from workbench.published.selection import GIG_WINDOW, TBIG_WINDOW, damping_window

_BEST_SPREAD = 10.0
"""In lines of the 256-line grid; tuned on simulated clips, for tbig and gig apart, with the same result."""
_ROOM_FOR = 5
"""How many lines fit around the calipers at that spread. tbig draws more of them closer together."""
_EXPLORATION = 0.1
"""The share of image variance that is mixed into the saliency, to notice a misplaced caliper."""


def most_informative(
    line_count: int, evidence: Evidence, settings: EchoSettings, rng: np.random.Generator, for_task: bool
) -> Choice:
    """The lines with the highest scores, spaced so that they do not repeat each other."""
    count, paper = settings.lines, settings.selection == "paper"
    if evidence.frame == 0:
        share = CENTRAL_SHARE if for_task else 1.0
        return random(evidence, settings, rng) if paper else comb(evidence, count, share=share)
    of_image = 1.0 if not for_task else 0.0 if paper else _EXPLORATION
    scores = (1 - of_image) * shares(evidence.saliency) + of_image * shares(evidence.variance)
    if paper:
        return Choice(
            k_greedy(scores, count, damping_window(TBIG_WINDOW if for_task else GIG_WINDOW)), scores
        )
    crowding = max(1.0, count / _ROOM_FOR) ** 0.5 if for_task else 1.0
    spread = settings.spread or _BEST_SPREAD / crowding * line_count / LINES
    return Choice(k_greedy(scores, count, gaussian_window(spread, len(scores))), scores)
