#!/usr/bin/env python3
"""Prints the polynomial coefficients in ops/src/formulas/coefficients.rs. Needs mpmath.

    scripts/fit_polynomials.py [WORD]    only the fits whose name has WORD

Each is a weighted minimax fit. Coefficients are rounded one at a time, lowest first, and the rest fitted
again, so that later ones make up for the rounding of earlier ones.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass

from mpmath import (
    asin,
    atan,
    atanh,
    cos,
    cosh,
    erf,
    erfc,
    exp,
    log,
    matrix,
    mp,
    mpf,
    pi,
    qr_solve,
    sin,
    sinh,
    sqrt,
    tanh,
    workprec,
)

mp.prec = 200
POINTS = 100
ITERATIONS = 12


@dataclass
class Fit:
    name: str
    function: Callable[[mpf], mpf]
    weight: Callable[[mpf], mpf]  # turns an error in the polynomial into a relative error in the result
    low: mpf
    high: mpf
    terms: dict[int, int]  # by the precision of the type
    twofold_constant: bool = False


def rounded(value: mpf, precision: int) -> mpf:
    with workprec(precision):
        return +value


def minimax(xs: list[mpf], ys: list[mpf], weights: list[mpf], powers: range) -> list[mpf]:
    """Lawson's algorithm: least squares, with weight moved to the points that err most."""
    rows = [[weight * x**power for power in powers] for x, weight in zip(xs, weights, strict=True)]
    targets = [weight * y for y, weight in zip(ys, weights, strict=True)]
    shares = [mpf(1)] * len(xs)
    for _ in range(ITERATIONS):
        roots = [sqrt(share) for share in shares]
        scaled = matrix([[root * value for value in row] for root, row in zip(roots, rows, strict=True)])
        solution, _ = qr_solve(scaled, matrix([r * t for r, t in zip(roots, targets, strict=True)]))
        errors = matrix(rows) * solution - matrix(targets)
        worst = max(abs(error) for error in errors)
        shares = [share * abs(error) / worst for share, error in zip(shares, errors, strict=True)]
    return list(solution)


def report(fit: Fit, precision: int) -> None:
    xs = [fit.low + (fit.high - fit.low) * (1 - cos(pi * (i + 0.5) / POINTS)) / 2 for i in range(POINTS)]
    left, weights = [fit.function(x) for x in xs], [fit.weight(x) for x in xs]
    coefficients = []
    for power in range(fit.terms[precision]):
        ideal = minimax(xs, left, weights, range(power, fit.terms[precision]))[0]
        parts = [rounded(ideal, precision)]
        if power == 0 and fit.twofold_constant:
            parts.append(rounded(ideal - parts[0], precision))
        coefficients += parts
        left = [y - sum(parts) * x**power for x, y in zip(xs, left, strict=True)]
    error = max(abs(y * weight) for y, weight in zip(left, weights, strict=True))
    print(
        f"{fit.name}, {precision} bits, error 2^{float(log(error, 2)):.1f}:", [float(c) for c in coefficients]
    )


def odd(name: str, function: Callable[[mpf], mpf], top: mpf, terms: dict[int, int]) -> Fit:
    return Fit(
        f"({name} - t) / t^3 in t^2",
        lambda z: (function(sqrt(z)) / sqrt(z) - 1) / z,
        lambda z: z * sqrt(z) / function(sqrt(z)),
        mpf(0),
        top**2,
        terms,
    )


def even(name: str, function: Callable[[mpf], mpf], top: mpf, terms: dict[int, int]) -> Fit:
    return Fit(
        f"({name} - 1) / t^2 in t^2",
        lambda z: (function(sqrt(z)) - 1) / z,
        lambda z: z / function(sqrt(z)),
        mpf(0),
        top**2,
        terms,
    )


def log_erfc(flat: mpf, terms: dict[int, int]) -> Fit:
    """Past `flat`, erf rounds to 1."""
    return Fit(
        "-log(erfc(t)) / t - 1 in t",
        lambda t: -log(erfc(t)) / t - 1,
        lambda t: t * erfc(t) / erf(t),
        mpf(0),
        flat,
        terms,
    )


def scaled_erfc(top: mpf, terms: dict[int, int]) -> Fit:
    def function(t: mpf) -> mpf:
        x = 3 * (0.5 + t) / (0.5 - t)
        return erfc(x) * exp(x * x) * (x + 3)

    name = "erfc(x) e^(x^2) (x + 3) in x / (x + 3) - 1/2"
    return Fit(name, function, lambda t: 1 / function(t), mpf(-0.5), top / (top + 3) - 0.5, terms)


FITS = [
    Fit(
        "log2((1+s)/(1-s)) / s in s^2",
        lambda z: 2 * atanh(sqrt(z)) / sqrt(z) / log(2),
        lambda z: log(2) / 2,
        mpf(0),
        mpf("0.02945"),
        {24: 5, 53: 10},
        twofold_constant=True,
    ),
    Fit(
        "(2^r - 1) / r",
        lambda r: (2**r - 1) / r,
        lambda r: abs(r) / 2**r,
        mpf(-0.5001),
        mpf(0.5001),
        {24: 6, 53: 11},
    ),
    Fit(
        "(expm1(t) - t) / t^2 in t",
        lambda t: (exp(t) - 1 - t) / t**2,
        lambda t: t**2 / abs(exp(t) - 1),
        mpf(-0.3467),
        mpf(0.3467),
        {24: 5, 53: 10},
    ),
    odd("tanh(t)", tanh, mpf("0.1734"), {24: 3, 53: 6}),
    odd("atan(t)", atan, mpf(1), {24: 8, 53: 20}),
    odd("sin(t)", sin, mpf("0.81"), {24: 3, 53: 6}),
    even("cos(t)", cos, mpf("0.81"), {24: 4, 53: 7}),
    odd("sinh(t)", sinh, mpf("0.3467"), {24: 3, 53: 5}),
    even("cosh(t)", cosh, mpf("0.3467"), {24: 3, 53: 6}),
    odd("asin(t)", asin, mpf(0.5), {24: 5, 53: 12}),
    odd("2 atanh(t/2)", lambda t: 2 * atanh(t / 2), mpf("0.6667"), {24: 4, 53: 10}),
    *(log_erfc(mpf(flat), {precision: terms}) for flat, precision, terms in [(4, 24, 9), (6, 53, 24)]),
    *(scaled_erfc(mpf(top), {precision: terms}) for top, precision, terms in [(14, 24, 10), (39, 53, 22)]),
]

if __name__ == "__main__":
    for each in FITS:
        for bits in each.terms if "".join(sys.argv[1:]) in each.name else []:
            report(each, bits)
    with workprec(1300):
        fixed = int(2 / pi * 2 ** (19 * 64 - 8))
    print("2/pi:", ", ".join(f"{fixed >> 64 * word & 2**64 - 1:#018x}" for word in reversed(range(19))))
