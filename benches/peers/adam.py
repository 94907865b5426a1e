"""One Adam step late in training, when the bias corrections are 1, as in ../training.rs."""

from typing import Any

STEP_SIZE, BETA_1, BETA_2, EPSILON = 1e-3, 0.9, 0.999, 1e-8


def adam_step(weights: Any, mean: Any, variance: Any, gradient: Any) -> tuple[Any, Any, Any]:
    """For the arrays of any library."""
    mean = mean + (1 - BETA_1) * (gradient - mean)
    variance = variance + (1 - BETA_2) * (gradient * gradient - variance)
    return weights - STEP_SIZE * mean / (variance**0.5 + EPSILON), mean, variance
