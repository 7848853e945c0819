"""The covariance P of a run of neighbouring ky lines, for each band of columns.

An update is one step of a block Cholesky factorisation, so rounding perturbs P by no more than single
precision at each frame, and the next frame's motion outweighs that. P is also kept Hermitian, since any other
part of the rounding error can grow until a filter diverges (Verhaegen and Van Dooren 1986, IEEE TAC 31:907).
"""

from typing import NamedTuple

import torch

_JITTER = 1e-4
"""Added to correlations before they are factorised: far above rounding, and far below what shows."""
_TOLERANCE = 0.05
"""How far an update may miss its own lines, as a share of their surprise. The jitter explains less."""
_TINY = torch.finfo(torch.float32).tiny


def finite(values: torch.Tensor, what: str) -> torch.Tensor:
    if not values.sum().isfinite():
        raise FloatingPointError(f"{what} not finite")
    return values


def _norm(values: torch.Tensor) -> torch.Tensor:
    """Several times as fast as the norm of a complex tensor."""
    return torch.view_as_real(values).norm()


def _variances(covariance: torch.Tensor) -> torch.Tensor:
    return covariance.diagonal(0, 1, 2).real


def _cholesky(covariance: torch.Tensor) -> torch.Tensor:
    """Lower L with L L^H = `covariance` (bands, n, n) plus the jitter. Exactly known lines get zero rows."""
    variances = _variances(covariance)
    known = variances == 0
    padded = covariance.clone()
    padded.diagonal(0, 1, 2).add_(_JITTER * variances + known)
    root, failed = torch.linalg.cholesky_ex(padded)
    if failed.any():
        raise FloatingPointError("the filter's covariance is not positive definite")
    root.diagonal(0, 1, 2).mul_(~known)
    return root


class Update(NamedTuple):
    correction: torch.Tensor
    """(bands, lines of the block, columns of a band): what the mean gains."""
    whitener: torch.Tensor
    """(bands, acquired, acquired): it takes the acquired lines' surprise to unit covariance."""


class LineBlock:
    def __init__(self, span: slice, variances: torch.Tensor, bands: int) -> None:
        """The lines in `span`, independent at first. `variances` are those of all the lines of k-space."""
        self.span, self.size = span, span.stop - span.start
        self.covariance = torch.diag(variances[span]).to(torch.complex64).repeat(bands, 1, 1)

    @property
    def variances(self) -> torch.Tensor:
        """(bands, lines)."""
        return _variances(self.covariance)

    def add(self, stationary: torch.Tensor, amplitude: torch.Tensor) -> None:
        """P += A T A, for a Toeplitz T (bands, n, n) that is large enough, and all lines' `amplitude`."""
        own = amplitude[self.span]
        self.covariance.addcmul_(
            stationary[:, : self.size, : self.size], (own[:, None] * own).to(stationary.dtype)
        )

    def limit(self, ceiling: torch.Tensor) -> None:
        """Cap the variances. Scaling rows and columns alike keeps P positive definite."""
        if (self.variances > ceiling).any():
            shrink = (ceiling / self.variances.maximum(ceiling)).sqrt()
            self.covariance *= shrink[:, :, None] * shrink[:, None]

    def _make_hermitian(self) -> None:
        """Clear what one frame's rounding has left. More than that is a fault."""
        skew = self.covariance - self.covariance.mH
        if not _norm(skew) <= _JITTER * _norm(self.covariance):
            raise FloatingPointError("the filter's covariance is not Hermitian")
        self.covariance.sub_(skew, alpha=0.5)

    def observe(self, lines: torch.Tensor, surprise: torch.Tensor) -> Update:
        """Condition on distinct `lines`, which lie `surprise` (bands, lines, columns) off the mean."""
        self._make_hermitian()
        across = self.covariance.index_select(1, lines)
        identity = torch.eye(len(lines), dtype=across.dtype, device=across.device)
        whitener = torch.linalg.solve_triangular(_cholesky(across[..., lines]), identity, upper=False)
        factor = whitener @ across
        correction = finite(factor.mH @ (whitener @ surprise), "the filter's estimate is")
        if _norm(correction[:, lines] - surprise) > _TOLERANCE * _norm(surprise):
            raise FloatingPointError("the filter's estimate contradicts the acquired lines")
        self.covariance.baddbmm_(factor.mH, factor, alpha=-1)
        # What was acquired is known exactly, so no rounding error is left to linger there.
        self.covariance.index_fill_(1, lines, 0).index_fill_(2, lines, 0)
        if not (self.variances >= 0).all():
            raise FloatingPointError("the filter's covariance is not positive definite")
        return Update(correction, whitener)

    def root(self) -> torch.Tensor:
        return _cholesky(self.covariance)

    def by_lag(self) -> torch.Tensor:
        """(bands, lines): the sums of P's main diagonal, and of each diagonal above it."""
        flat = torch.nn.functional.pad(self.covariance.triu().flatten(1), (0, self.size))
        return flat.unflatten(1, (self.size, -1)).sum(dim=1)[:, :-1]


class Design:
    """How much of trace(W P) each line of a block would remove, as others are taken."""

    def __init__(self, covariance: torch.Tensor, weights: torch.Tensor | None) -> None:
        """P and W are (bands, lines, lines). Without `weights`, W is the identity."""
        self._covariance = covariance.clone()
        self._weighted = None if weights is None else covariance @ weights
        self._floor = _JITTER * _variances(covariance) + _TINY

    def gains(self) -> torch.Tensor:
        """(lines,)."""
        weighted = self._covariance if self._weighted is None else self._weighted
        removed = torch.linalg.vecdot(
            *(torch.view_as_real(each).flatten(2) for each in (self._covariance, weighted))
        )
        return (removed / (_variances(self._covariance).clamp(min=0) + self._floor)).sum(dim=0)

    def take(self, line: int) -> None:
        row = self._covariance[:, line, None].clone()
        column = row.mH / (row[..., line].real.clamp(min=0) + self._floor[:, line, None])[..., None]
        if self._weighted is not None:
            self._weighted.addcmul_(column, self._weighted[:, line, None].clone(), value=-1)
        self._covariance.addcmul_(column, row, value=-1)
