"""The soft sensor beside what process engineers use, prequentially: `python -m benchmarks.soft_sensors`.

Every model estimates each measurement before it comes, from those that have come. Each peer is scored with
the inputs as they are, and with eight lags of each, under several settings. Its best score, chosen in
hindsight, counts.
"""

import warnings
from functools import partial

import numpy as np

from benchmarks.piecewise import late_answers
from benchmarks.timing import print_table, real_columns, w
from streamest import PiecewiseRegressor
from streamest_sim.lagging import lagging

SETTLING = 30  # measurements, which no score counts
FIRST_FIT, GROWTH = 10, 1.3  # a batch model is fitted again whenever the measurements have grown so
LAGS = np.array([0, 1, 2, 3, 5, 7, 10, 15]) / 15  # shares of the memory


def standardised(x, by):
    return (x - by.mean(axis=0)) / np.where(by.std(axis=0) > 0, by.std(axis=0), 1)


def exponential_mean(x, y, late, rate):
    means = y.copy()
    for now in range(1, len(y)):
        means[now] = means[now - 1] + max(rate, 1 / (now + 1)) * (y[now] - means[now - 1])
    return np.r_[np.full(late, np.nan), means[:-late]]


def bias(errors, late, rate):
    return exponential_mean(None, np.nan_to_num(errors), late, rate)


def refitted(x, y, late, make):
    """A batch model, which is fitted to ever more of the measurements."""
    values, start = np.full(len(y), np.nan), FIRST_FIT
    while start + late <= len(y):
        z, rows = standardised(x, x[:start]), slice(start + late - 1, int(GROWTH * start) + late)
        values[rows] = make(z.shape[1]).fit(z[:start], y[:start]).predict(z[rows]).ravel()
        start = int(GROWTH * start) + 1
    return values


def with_bias_updates(x, y, late, make):
    values = refitted(x, y, late, make)
    return [values + bias(y - values, late, rate) for rate in (0.03, 0.3, 0.8)]


def ridge(x, y, late):
    from sklearn.linear_model import RidgeCV

    return with_bias_updates(x, y, late, lambda _: RidgeCV(np.logspace(-2, 4, 13)))


def pls(x, y, late):
    from sklearn.cross_decomposition import PLSRegression

    makers = [lambda inputs, most=most: PLSRegression(min(most, inputs), scale=False) for most in (1, 3, 6)]
    return [values for make in makers for values in with_bias_updates(x, y, late, make)]


def recursive_least_squares(x, y, late, forgetting):
    z, values = np.c_[np.ones(len(x)), standardised(x, x[:SETTLING])], np.full(len(y), np.nan)
    coefficients, covariance = np.r_[y[0], np.zeros(x.shape[1])], np.eye(z.shape[1])
    for now in range(late, len(y)):
        row = z[now - late]
        gain = covariance @ row / (forgetting + row @ covariance @ row)
        coefficients = coefficients + gain * (y[now - late] - row @ coefficients)
        covariance = (covariance - np.outer(gain, row @ covariance)) / forgetting
        values[now] = z[now] @ coefficients
    return values


def locally_weighted_pls(x, y, late):
    """After Kim, Kano, Nakagawa and Hasebe (2011), for three widths and up to six components."""
    values = np.full((3, 6, len(y)), np.nan)
    for now in range(SETTLING, len(y)):
        known = now - late + 1
        z = standardised(x[: now + 1], x[:known])
        distances = np.linalg.norm(z[:known] - z[now], axis=1)
        for own, width in zip(values, (0.5, 1.5, 5), strict=True):
            weights = np.exp(-(distances - distances.min()) / (width * distances.std() + 1e-12))
            weights /= weights.sum()
            centre, value = weights @ z[:known], weights @ y[:known]
            rows, left, query = z[:known] - centre, y[:known] - value, z[now] - centre
            for component in range(len(own)):
                direction = (weights * left) @ rows
                scores = rows @ direction
                weighted = weights * scores / (weights @ scores**2 + 1e-100)
                loadings, slope, at = weighted @ rows, weighted @ left, query @ direction
                own[component, now] = value = value + slope * at
                rows, left, query = (
                    rows - np.outer(scores, loadings),
                    left - slope * scores,
                    query - at * loadings,
                )
    return values.reshape(-1, len(y))


def gaussian_process(x, y, late):
    """A linear and a Gaussian kernel, by marginal likelihood, with and without a bias update."""
    from sklearn.gaussian_process import GaussianProcessRegressor
    from sklearn.gaussian_process.kernels import RBF, DotProduct, WhiteKernel

    def make(inputs):
        kernel = 1.0 * RBF(np.sqrt(inputs)) + 0.1 / inputs * DotProduct(1, "fixed") + WhiteKernel(0.3)
        return GaussianProcessRegressor(kernel, normalize_y=True)

    values = refitted(x, y, late, make)
    return [values, *(values + bias(y - values, late, rate) for rate in (0.3, 0.8))]


def under(peer, settings, x, y, late):
    return [peer(x, y, late, setting) for setting in settings]


PEERS = {
    "Mean of results": partial(under, exponential_mean, (0, 0.3, 1)),
    "Ridge": ridge,
    "PLS": pls,
    "RLS": partial(under, recursive_least_squares, (0.95, 0.99, 1)),
    "LW-PLS": locally_weighted_pls,
    "Gaussian process": gaussian_process,
}


def contest(name, x, y, every, delay, memory):
    """A table's row. Every `every`-th sample is measured, `delay` samples late."""
    measured, lab = np.arange(every, len(y), every), np.full(len(y), np.nan)
    lab[measured], scored = y[measured], measured[SETTLING:]
    result = late_answers(PiecewiseRegressor(memory=memory), x, lab, delay)
    good = result.quality[scored] == "good"
    covered = ((result.lower <= y) & (y <= result.upper))[scored][good].mean()
    offered = [x[measured]]
    if memory:
        offered.append(
            np.hstack([x[(measured - lag).clip(0)] for lag in (LAGS * memory * 2 / 3).round().astype(int)])
        )
    late = -(-delay // every)
    peers = [
        min(w(y[scored], values[SETTLING:]) for rows in offered for values in peer(rows, y[measured], late))
        for peer in PEERS.values()
    ]
    return [name, f"{every} / {delay}", w(y[scored], result.value[scored]), good.mean(), covered, *peers]


def plants():
    x, y, _ = lagging(3900, inputs=40)
    yield "Simulated, 40 tags", x, y, 30, 30, 60
    if columns := real_columns("sulfur_recovery", "u1", "u2", "u3", "u4", "u5", "h2s", "so2"):
        yield "Sulfur recovery, SO₂", np.column_stack(columns[:5]), columns[6], 30, 30, 45
        yield "Sulfur recovery, H₂S", np.column_stack(columns[:5]), columns[5], 30, 30, 45
    if columns := real_columns("debutanizer", *(f"u{tag}" for tag in range(1, 8)), "y"):
        yield "Debutanizer", np.column_stack(columns[:-1]), columns[-1], 8, 8, 45
    if columns := real_columns("heat_exchanger", "flow", "outlet"):
        yield "Heat exchanger", columns[0][:, None], columns[1], 10, 10, 45
    if columns := real_columns("refinery_olefins", *(f"u{tag}" for tag in range(1, 11)), "olefins"):
        yield "Olefins, with no memory", np.column_stack(columns[:-1]), columns[-1], 1, 1, None


def main():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # scikit-learn's, on fits to a few samples
        rows = [contest(*plant) for plant in plants()]
    print_table("Soft sensors, w", ["Plant", "Every / late", "streamest", "Good", "Coverage", *PEERS], rows)


if __name__ == "__main__":
    main()
