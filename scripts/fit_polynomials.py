#!/usr/bin/env python3
"""Prints crates/builtins/src/math/polynomials.rs. Needs mpmath; run rustfmt on the result.

Each polynomial minimises the relative error of the function that it is part of (Remez's exchange).
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import groupby
from struct import pack, unpack
from typing import Any

from mpmath import mp  # type: ignore[import-untyped]

mp.dps = 60
Number = Any
Curve = Callable[[Number], Number]
GRID_POINTS = 400
EXCHANGES = 6


@dataclass
class Fit:
    """P such that `whole(x)` is close to `head(x) + scale(x) * P(x)` between `low` and `high`."""

    whole: Curve
    head: Curve
    scale: Curve
    low: float
    high: float
    terms: int

    def solve(self) -> list[Number]:
        middle, radius = mp.mpf(self.low + self.high) / 2, mp.mpf(self.high - self.low) / 2
        grid = [middle - radius * mp.cospi((i + 0.5) / mp.mpf(GRID_POINTS)) for i in range(GRID_POINTS)]
        target = [(self.whole(x) - self.head(x)) / self.scale(x) for x in grid]
        weight = [abs(self.scale(x) / self.whole(x)) for x in grid]
        nodes = [int((i + 0.7) * GRID_POINTS / (self.terms + 1)) for i in range(self.terms + 1)]
        coefficients: list[Number] = []
        for _ in range(EXCHANGES):
            rows = [
                [grid[node] ** power for power in range(self.terms)] + [(-1) ** i / weight[node]]
                for i, node in enumerate(nodes)
            ]
            coefficients = list(mp.lu_solve(rows, [target[node] for node in nodes]))[:-1]
            errors = [(mp.polyval(coefficients[::-1], x) - t) * w for x, t, w in zip(grid, target, weight)]
            runs = groupby(enumerate(errors), key=lambda point: point[1] > 0)
            nodes = [max(run, key=lambda point: abs(point[1]))[0] for _, run in runs]
            while len(nodes) > self.terms + 1:
                nodes.pop(0 if abs(errors[nodes[0]]) < abs(errors[nodes[-1]]) else -1)
        return coefficients


def odd(function: Curve, high: float, terms: int) -> Fit:
    """For `x + x * z * P(z)`, where z is x squared."""
    return Fit(lambda z: function(mp.sqrt(z)) / mp.sqrt(z), lambda _: 1, lambda z: z, 0, high**2, terms)


def atanh_ratio(z: Number) -> Number:
    return 2 * mp.atanh(mp.sqrt(z)) / mp.sqrt(z)


def erfc_factor(bend: int, high: float, terms: int) -> Fit:
    def whole(q: Number) -> Number:
        x = bend * (1 - q) / q
        return mp.erfc(x) * mp.exp(x * x) / q

    return Fit(whole, lambda q: q, lambda q: 1 - q, bend / (high + bend), 1, terms)


def exp_fit(terms: int) -> Fit:
    return Fit(mp.expm1, lambda r: r, lambda r: r * r, -0.3467, 0.3467, terms)


def cos_fit(terms: int) -> Fit:
    return Fit(lambda z: mp.cos(mp.sqrt(z)), lambda _: 1, lambda z: z, 0, 0.81**2, terms)


def erf_fit(terms: int) -> Fit:
    return Fit(lambda z: mp.erf(mp.sqrt(z)) / mp.sqrt(z), lambda _: 0, lambda _: 1, 0, 1, terms)


def log_fit(terms: int) -> Fit:
    return Fit(atanh_ratio, lambda _: 2, lambda z: z, 0, 0.02944, terms)


# A relative error means nothing near a zero, so this cosine is raised by one.
RAISED_COS = Fit(lambda z: mp.cos(mp.sqrt(z)) + 1, lambda _: 2, lambda z: z, 0, 1.58**2, 4)

FITS: dict[str, tuple[str, Fit, Fit]] = {
    "EXP": ("`expm1(r) = r + r² P(r)`, for `|r| <= ln(2) / 2`.", exp_fit(5), exp_fit(10)),
    "LOG": (
        "Floats: `log1p(f) = f + f² P(f)`. Doubles: `2 atanh(s) = 2s + s³ P(s²)`.",
        Fit(mp.log1p, lambda f: f, lambda f: f * f, -0.2929, 0.4143, 8),
        log_fit(7),
    ),
    "POW_LOG": (
        "Floats: `2 atanh(s) = 2s + s³ P(s²)`. Doubles: `2s + 2s³ / 3 + s⁵ P(s²)`.",
        log_fit(3),
        Fit(atanh_ratio, lambda z: 2 + 2 * z / 3, lambda z: z * z, 0, 0.02944, 7),
    ),
    "SIN": ("`sin(r) = r + r³ P(r²)`, for `|r| <= 0.81`.", odd(mp.sin, 0.81, 3), odd(mp.sin, 0.81, 6)),
    "COS": ("`cos(r) = 1 + r² P(r²)`, for `|r| <= 0.81`.", cos_fit(4), cos_fit(7)),
    "RELAXED_SIN": ("`sin(r) = r + r³ P(r²)`, for `|r| <= 1.58`.", odd(mp.sin, 1.58, 4), odd(mp.sin, 1.58, 4)),
    "RELAXED_COS": ("`cos(r) = 1 + r² P(r²)`, for `|r| <= 1.58`.", RAISED_COS, RAISED_COS),
    "ASIN": ("`asin(x) = x + x³ P(x²)`, for `|x| <= 1/2`.", odd(mp.asin, 0.5, 5), odd(mp.asin, 0.5, 12)),
    "ATAN": ("`atan(x) = x + x³ P(x²)`, for `|x| <= 1`.", odd(mp.atan, 1, 8), odd(mp.atan, 1, 20)),
    "ERF": ("`erf(x) = x P(x²)`, for `|x| <= 1`.", erf_fit(6), erf_fit(12)),
    "ERFC": (
        "`erfc(x) = exp(-x²) q (q + (1 - q) P(q))`, where `q = c / (x + c)` and `c` is 2 or 4.",
        erfc_factor(2, 10.1, 8),
        erfc_factor(4, 27.3, 21),
    ),
}


def as_single(value: Number) -> str:
    return f"{unpack('f', pack('f', float(value)))[0]:.9g}"


def main() -> None:
    print("//! Coefficients, as `scripts/fit_polynomials.py` prints them.\n")
    print("// A fitted coefficient may be close to a named constant, but is not it.")
    print("#![allow(clippy::approx_constant)]\n\nuse super::real::Polynomial;")
    for name, (meaning, single, double) in FITS.items():
        singles = ", ".join(repr(float(as_single(value))) for value in single.solve())
        doubles = ", ".join(repr(float(value)) for value in double.solve())
        print(f"\n/// {meaning}")
        print(f"pub const {name}: Polynomial = Polynomial {{ single: &[{singles}], double: &[{doubles}] }};")


if __name__ == "__main__":
    main()
