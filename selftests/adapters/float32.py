"""A drop-in that holds its data, model and outputs in float32, whatever the input's dtype."""

from itertools import combinations

import numpy as np
from sklearn import svm

from svc_conformance.subjects.adapters.estimator_shell import SVCShell

NAME = "float32"
PRECISION = "float32"
KERNELS = ["linear", "poly", "rbf", "sigmoid"]
LACKS = ["sample_weight", "max_iter", "n_iter_", "probability", "probA_", "metadata routing"]


def cast_to_float32(values):
    return np.asarray(values, np.float32)


class SVC(SVCShell):
    def fit(self, X, y, sample_weight=None):
        super().fit(X, y, sample_weight)
        for name in ("dual_coef_", "intercept_", "support_vectors_", "class_weight_"):
            setattr(self, name, cast_to_float32(getattr(self, name)))
        return self

    def resolve_gamma(self, X):
        return float(cast_to_float32(super().resolve_gamma(cast_to_float32(X))))

    def compute_kernel(self, A, B):
        A = cast_to_float32(A)
        B = cast_to_float32(B)
        if self.kernel == "rbf":
            return np.exp(-self.gamma_ * ((A[:, None] - B) ** 2).sum(axis=2))
        if self.kernel == "linear":
            return A @ B.T
        affine = self.gamma_ * (A @ B.T) + cast_to_float32(self.coef0)
        return affine ** int(self.degree) if self.kernel == "poly" else np.tanh(affine)

    def solve_dual(self, X, class_indices):
        K = self.compute_kernel(X, X)
        n_classes = len(self.classes_)
        coef = np.zeros((n_classes - 1, len(X)), np.float32)
        intercepts = []
        for i, j in combinations(range(n_classes), 2):
            rows = np.flatnonzero((class_indices == i) | (class_indices == j))
            weights = {True: self.class_weight_[i], False: self.class_weight_[j]}
            solver = svm.SVC(kernel="precomputed", C=self.C, tol=self.tol, class_weight=weights)
            solver.set_params(random_state=0).fit(K[rows][:, rows], class_indices[rows] == i)
            support = rows[solver.support_]
            coef[np.where(class_indices[support] == i, j - 1, i), support] = solver.dual_coef_[0]
            intercepts.append(solver.intercept_[0])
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
