import numpy as np

import adaptive_features as af


def exponent(runs):
    runs["crossing"] = af.first_crossing(runs, "overlap", 0.5, falling=False)
    return af.slope(runs, "crossing", against="d", statistic="median")


def never(runs):
    return np.isinf(af.first_crossing(runs, "overlap", 0.5, falling=False)).mean()


def theory(d):
    """The overlap m drifts by 3·rate·m² in a step, from the median start 0.674/√d up to ½."""
    return (np.sqrt(d) / 0.674 - 2) / (3 * 0.03 * d**-1.5)
