"""An SVC that shares nothing with libsvm: SciPy's SLSQP solves each pair's dual problem."""

from itertools import combinations

import numpy as np
from scipy.optimize import minimize
from sklearn.metrics.pairwise import pairwise_kernels

from svc_conformance.subjects.adapters.estimator_shell import SVCShell

NAME = "slsqp"
KERNELS = ["linear", "rbf"]
LACKS = ["sample_weight", "max_iter", "n_iter_", "probability", "probA_", "metadata routing"]


def solve_pair(K, y, upper_limit):
    """Return the dual solution for kernel matrix `K`, labels `y` of ±1 and bounds `upper_limit`.

    The multipliers are solved in units of 1 / ptp(K), or of the smallest positive entry of
    `upper_limit` if that is smaller.
    """
    kernel_range = np.ptp(K)
    unit = upper_limit[upper_limit > 0].min(
        initial=1 / kernel_range if kernel_range > 1e-100 else 1
    )
    Q = unit * K * np.outer(y, y)
    scaled_limit = upper_limit / unit
    alpha = minimize(
        lambda a: (a @ Q @ a / 2 - a.sum(), Q @ a - 1),
        np.zeros(len(y)),
        method="SLSQP",
        jac=True,
        bounds=[(0, bound) for bound in scaled_limit],
        constraints={"type": "eq", "fun": lambda a: a @ y, "jac": lambda a: y},
        options={"ftol": 1e-15, "maxiter": 300},
    ).x
    # SLSQP only approximates the optimum, so a linear system refines the free multipliers.
    tolerance = 1e-9 * alpha.max()
    alpha = np.where(
        alpha < tolerance, 0, np.where(alpha > scaled_limit - tolerance, scaled_limit, alpha)
    )
    free = (alpha > 0) & (alpha < scaled_limit)
    system = np.block([[Q[free][:, free], y[free, None]], [y[free], 0]])
    step = np.linalg.lstsq(system, np.append(1 - Q[free] @ alpha, -alpha @ y))[0]
    refined = alpha[free] + step[:-1]
    if ((refined >= 0) & (refined <= scaled_limit[free])).all():  # false if the objective is flat
        alpha[free] = refined
    elif free.any():  # SLSQP meets the equality constraint only approximately
        max_slack_index = np.minimum(alpha, scaled_limit - alpha).argmax()
        alpha[max_slack_index] -= y[max_slack_index] * (alpha @ y)
    return np.where(alpha < scaled_limit, unit * alpha.clip(0), upper_limit)


def compute_intercept(K, y, alpha, upper_limit):
    """Return the lowest optimal intercept for the multipliers `alpha`, bounded by `upper_limit`.

    libsvm instead returns the midpoint of the optimal interval.
    """
    margin_intercepts = y - K @ (alpha * y)
    is_lower_bound = np.where(y > 0, alpha < upper_limit, alpha > 0)
    return (
        margin_intercepts[is_lower_bound].max() if is_lower_bound.any() else margin_intercepts.min()
    )


class SVC(SVCShell):
    def compute_kernel(self, A, B):
        if not len(B):
            return np.zeros((len(A), 0))
        return pairwise_kernels(A, B, self.kernel, filter_params=True, gamma=self.gamma_)

    def solve_dual(self, X, class_indices):
        K = self.compute_kernel(X, X)
        n_classes = len(self.classes_)
        coef = np.zeros((n_classes - 1, len(X)))
        intercepts = []
        for i, j in combinations(range(n_classes), 2):
            rows = np.flatnonzero((class_indices == i) | (class_indices == j))
            y = np.where(class_indices[rows] == i, 1.0, -1.0)
            pair_K = K[rows][:, rows]
            upper_limit = self.C * self.class_weight_[class_indices[rows]]
            alpha = solve_pair(pair_K, y, upper_limit)
            coef[np.where(y > 0, j - 1, i), rows] = alpha * y
            intercepts.append(compute_intercept(pair_K, y, alpha, upper_limit))
        order = class_indices.argsort(kind="stable")
        support = order[coef[:, order].any(axis=0)]
        return support, coef[:, support], np.array(intercepts)

    def compute_pair_values(self, X):
        kernel_sum = self.compute_kernel(X, self.support_vectors_) @ self.expand_dual_coef().T
        return self.sign * (kernel_sum + self.intercept_)

    def predict_class_indices(self, X):
        values = self.compute_pair_values(X)
        n_classes = len(self.classes_)
        first, second = (np.eye(n_classes)[indices] for indices in np.triu_indices(n_classes, 1))
        return ((values > 0) @ first + (values <= 0) @ second).argmax(axis=1)
