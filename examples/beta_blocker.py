"""A trial of a beta-blocker, analysed from its published means and covariances alone.

The figures are those of S. Vasishth, Multivariate Analysis Summary Sheet.
"""

from pathlib import Path

import numpy as np

import jmva

columns = ["systolic", "diastolic"]
first = jmva.Moments.from_summary([138.2, 91.4], [[48.9, 48.3], [48.3, 59.3]], 11, columns=columns)
second = jmva.Moments.from_summary([130.8, 86.7], [[52.6, 49.1], [49.1, 64.4]], 11, columns=columns)

test = jmva.hotelling(first, second)
print(test)
print(f"\nT² = {test.statistic:.6f} and p = {test.p_value:.6f}.")

# The test rejects, yet each T² interval holds 0: the groups differ most in a combination.
(low,), (high,) = test.intervals(combinations=test.direction)
print(f"\nAlong {np.round(test.direction, 3)}, the difference is from {low:.3f} to {high:.3f}.")

# The pooled covariance was an assumption, and dropping it changes little.
unpooled = jmva.hotelling(first, second, equal_covariance=False)
print(f"With unequal covariances, p = {unpooled.p_value:.6f}.")

ax = jmva.plot.ellipses({"group 1": jmva.normal(first), "group 2": jmva.normal(second)})
figure = Path("figures", "beta_blocker.png").resolve()
figure.parent.mkdir(exist_ok=True)
ax.figure.savefig(figure, dpi=130)
print(f"\nThe figure is {figure}")
