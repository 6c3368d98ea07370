"""Rank correlations, corrected for ties. They measure association, and not agreement."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
lazy from scipy import special

from fastkappa._typing import Array, FloatArray
from fastkappa.coefficients.algorithms.concordance import Concordance, TieSums
from fastkappa.coefficients.algorithms.ranks import (
    MidrankModel,
    RankModel,
    choose_sweep_batch_size,
    convert_to_midranks,
)
from fastkappa.coefficients.alpha import KRIPPENDORFF_ALPHA
from fastkappa.coefficients.model import (
    Coefficient,
    CoefficientOptions,
    Description,
    FitContext,
    RaterSurrogate,
    Terms,
)
from fastkappa.coefficients.score_pairs import (
    CONSTANT_RATER_REASON,
    compute_correlation_p_value,
    define_pair_coefficient,
)
from fastkappa.coefficients.statistics import Weighting, divide_or_nan
from fastkappa.messages import Note
from fastkappa.ratings.codes import RatingCodes
from fastkappa.ratings.patterns import Patterns
from fastkappa.ratings.rater_cells import RaterCells
from fastkappa.ratings.scale import Scale

_ORDINAL_ALPHA = "krippendorff_alpha at the ordinal level"
_ALTERNATIVES = frozendict(alternative_without_raters=_ORDINAL_ALPHA, alternative="kendall_w")
_ASSOCIATION = Note(
    "association", "This measures association: raters who differ by a constant still score 1."
)


class Spearman(MidrankModel):
    """Pearson's correlation of midranks."""

    variance_method = "jackknife_fisher"
    undefined_reason = CONSTANT_RATER_REASON

    def evaluate(self, weighting: Weighting) -> Terms:
        _, (a, b), differences, _ = self.ranks.compute_sums(weighting)
        return Terms(divide_or_nan(a + b - differences / 2, 2 * np.sqrt(a * b)).clip(-1, 1))

    def differentiate(self, squares: FloatArray, differences: float) -> tuple[FloatArray, float]:
        factor = 1 / (2 * np.sqrt(squares.prod()))
        rho = (squares.sum() - differences / 2) * factor
        return factor - rho / (2 * squares), -factor / 2

    def describe(self, context: FitContext, terms: Terms) -> Description:
        p = compute_correlation_p_value(float(terms.value[0]), context.totals.n_items)
        return Description({"p": p}, [_ASSOCIATION])


class KendallW(MidrankModel):
    """The variance of the items' rank sums, over its greatest possible value."""

    undefined_reason = "every rater gave all the items one label"

    def evaluate(self, weighting: Weighting) -> Terms:
        _, squares, differences, _ = self.ranks.compute_sums(weighting)
        m = len(squares)
        return Terms(1 - divide_or_nan(differences * (m - 1), 2 * m * squares.sum(axis=0)))

    def differentiate(self, squares: FloatArray, differences: float) -> tuple[FloatArray, float]:
        m, total = len(squares), float(squares.sum())
        d_differences = -(m - 1) / (2 * m * total)
        return np.full(m, -d_differences * differences / total), d_differences

    def describe(self, context: FitContext, terms: Terms) -> Description:
        df = int(context.totals.n_items) - 1
        chi2 = context.patterns.n_raters * df * float(terms.value[0])
        details = {"chi2": chi2, "df1": df, "p": float(special.chdtrc(df, chi2))}
        return Description(details, [_ASSOCIATION])


@dataclass(frozen=True, eq=False, kw_only=True)
class KendallTau(RankModel):
    """τ-b = (concordant - discordant) / √(pairs untied for one rater × those for the other)."""

    concordance: Concordance

    variance_method = "jackknife_fisher"
    undefined_reason = CONSTANT_RATER_REASON

    @classmethod
    def fit(cls, context: FitContext) -> Self:
        context.patterns.scale.require_order("A rank correlation")
        return cls(
            level="ordinal",
            batch_size=choose_sweep_batch_size(context.patterns),
            is_costly=True,
            concordance=Concordance(context),
        )

    def evaluate(self, weighting: Weighting) -> Terms:
        discordant, a, b, both = self.concordance.count_pairs(weighting)
        score = a.untied + b.untied - both.untied - 2 * discordant
        value = divide_or_nan(score, np.sqrt(a.untied * b.untied)).clip(-1, 1)
        return Terms(value, auxiliary=(a, b))

    def compute_influences(self, observed: Weighting) -> Array:
        terms = self.evaluate(observed)
        a, b = (ties.untied.item() for ties in terms.auxiliary)
        tau, factor = terms.value.item(), 1 / math.sqrt(a * b)
        return self.concordance.sum_partners(
            observed,
            discordant=-2 * factor,
            first=tau / (2 * a) - factor,
            second=tau / (2 * b) - factor,
            both=factor,
        )

    def describe(self, context: FitContext, terms: Terms) -> Description:
        """Test for no association, by the normal approximation with ties (Kendall, 1970)."""
        tau, n = float(terms.value[0]), float(context.totals.n_items)
        if n < 3 or math.isnan(tau):
            return Description({"p": math.nan}, [_ASSOCIATION])
        pairs, triples = n * (n - 1), n * (n - 1) * (n - 2)
        (a2, a3), (b2, b3) = map(_count_untied, terms.auxiliary)
        variance = a3 * b3 / (9 * triples) + a2 * b2 / (2 * pairs)
        score = tau * math.sqrt(a2 * b2) / 2
        return Description({"p": math.erfc(abs(score) / math.sqrt(2 * variance))}, [_ASSOCIATION])


def _count_untied(ties: TieSums) -> tuple[float, float]:
    """Return n (n - 1) - Σ t (t - 1) and n (n - 1) (n - 2) - Σ t (t - 1) (t - 2), for ties of t."""
    n, untied, cubes = (float(sums[0]) for sums in ties)
    return 2 * untied, n**3 - cubes - 6 * untied


def _rank_by_rater(patterns: Patterns) -> RaterCells:
    """Return the ratings of complete patterns, with each rater's labels as their midranks."""
    ranks = np.empty((patterns.n_raters, len(patterns)))
    for rater, labels in enumerate(patterns.labels.reshape(len(patterns), -1).T):
        _, codes = np.unique(labels, return_inverse=True)
        totals = np.bincount(codes, patterns.weighted_frequency)
        convert_to_midranks(totals[:, None])
        ranks[rater] = totals[codes]
    values, codes = np.unique(ranks.ravel(), return_inverse=True)
    grid = patterns.n_raters, 1, len(patterns)
    fields: dict[str, Any] = {n: getattr(patterns, n) for n in ("frequency", "cluster", "weight")}
    grid_codes = RatingCodes(len(patterns), codes.astype(np.int32), grid=grid, **fields)
    return RaterCells.from_codes(grid_codes, Scale(values, "number"))


# W = (1 + (m - 1) α) / m, where α is the interval α of each rater's midranks.
_W_SURROGATE = RaterSurrogate(
    KRIPPENDORFF_ALPHA,
    CoefficientOptions(level="interval"),
    lambda estimate: 1 - estimate.n_items / estimate.n_ratings,
    _rank_by_rater,
)


SPEARMAN = define_pair_coefficient("spearman", "Spearman's ρ", Spearman.fit, **_ALTERNATIVES)
KENDALL_TAU = define_pair_coefficient(
    "kendall_tau", "Kendall's τ-b", KendallTau.fit, **_ALTERNATIVES
)
KENDALL_W = Coefficient(
    "kendall_w",
    "Kendall's W",
    KendallW.fit,
    items="complete",
    needs_raters=lambda _: True,
    alternative_without_raters=_ORDINAL_ALPHA,
    alternative=_ORDINAL_ALPHA,
    variant_option=None,
    is_chance_corrected=False,
    get_rater_surrogate=lambda *_: _W_SURROGATE,
)
