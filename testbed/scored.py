"""Simulated traffic whose scores rank the rows, with exact true figures at any threshold."""

import numpy as np
from scipy.special import expit, ndtr

from monitor.evaluation.evaluator import evaluators
from testbed.traffic import Traffic, time_of

SEPARATION = 3.4  # between the classes' means, in standard deviations


def scored(rng, days, per_day, *, prevalence=0.05, separation=SEPARATION):
    """Rows with prompt labels.

    Each score is the true chance of a positive at the usual prevalence and separation.
    """
    time = np.sort(rng.uniform(0, days * 24, rng.poisson(days * per_day)))
    label = rng.random(len(time)) < prevalence
    separation = separation(time) if callable(separation) else separation
    return Traffic(
        time, score_of(rng.normal(size=len(time)) - separation * ~label, prevalence), label, time
    )


def score_of(evidence, prevalence=0.05):
    """Positives have a mean evidence of zero."""
    return expit(SEPARATION * (evidence + SEPARATION / 2) + np.log(prevalence / (1 - prevalence)))


def true_figures(threshold, prevalence=0.05):
    """Precision and recall."""
    evidence = (
        np.log(threshold / (1 - threshold) * (1 - prevalence) / prevalence)
    ) / SEPARATION - SEPARATION / 2
    caught, wrong = prevalence * ndtr(-evidence), (1 - prevalence) * ndtr(-evidence - SEPARATION)
    return caught / (caught + wrong), caught / prevalence


def evaluation_of(config, hours):
    """With its advice, diagnosis and estimates."""
    with evaluators(config) as models:
        return checked(models["m"].evaluate(time_of(hours)))


def checked(evaluation):
    if failures := [note for note in evaluation.notes if "could not be worked out" in note]:
        raise RuntimeError(failures)
    return evaluation
