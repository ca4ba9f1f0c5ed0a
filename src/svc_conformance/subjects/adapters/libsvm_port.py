# /// script
# requires-python = ">=3.11"
# dependencies = ["libsvm-official", "scikit-learn>=1.6,<1.11", "pandas"]
# ///
"""libsvm as its authors publish it. Its C library does all training and prediction."""

from ctypes import CDLL, POINTER, c_double, c_int, cast, pointer
from importlib.metadata import version
from typing import Any

import numpy as np
from estimator_shell import KERNELS, NuSVCShell, SVCShell
from libsvm.svm import libsvm, svm_model, svm_node, svm_parameter, svm_problem
from sklearn.utils import check_random_state

NAME = "libsvm"
VERSIONS = {"libsvm-official": version("libsvm-official")}
LACKS = ["sample_weight", "max_iter", "n_iter_", "metadata routing"]
# With two classes it returns the sigmoid's value as it is, without the sweeps of earlier releases.
HABITS = [
    "middle intercept",
    "SMO steps",
    "Platt's folds",
    "direct distances",
    "ordered support",
    "votes at zero",
]


def build_nodes(rows: Any, first_index: int) -> Any:
    """Return `rows` in libsvm's format: (index, value) nodes, terminated by the index -1."""
    table = np.zeros((len(rows), rows.shape[1] + 1), svm_node)
    table["index"] = [*range(first_index, first_index + rows.shape[1]), -1]
    table["value"][:, :-1] = rows
    return table


def create_pointer(array: Any, c_type: Any) -> Any:
    """Return a ctypes pointer to a copy of `array` with elements of `c_type`.

    The ctypes structure that stores the pointer keeps the copy alive.
    """
    return cast(np.ctypeslib.as_ctypes(np.array(array, c_type)), POINTER(c_type))


def create_row_pointers(table: Any, c_type: Any) -> Any:
    return (POINTER(c_type) * len(table))(*(row.ctypes.data_as(POINTER(c_type)) for row in table))


class LibsvmMixin:
    """The C model is rebuilt from the attributes for each call, so the estimator pickles."""

    def build_options(self: Any) -> Any:
        arguments = [
            f"-s 1 -n {float(self.nu)}" if hasattr(self, "nu") else f"-s 0 -c {float(self.C)}",
            f"-t {KERNELS.index(self.kernel)} -d {self.degree} -g {self.gamma_}",
            f"-r {float(self.coef0)} -e {float(self.tol)} -m {float(self.cache_size)}",
            f"-h {int(self.shrinking)} -b {int(self.probability)}",
            *(f"-w{index} {weight}" for index, weight in enumerate(self.class_weight_.tolist())),
            "" if self.verbose else "-q",
        ]
        return svm_parameter(" ".join(arguments))

    def convert_rows(self: Any, X: Any) -> Any:
        """Return `X` as libsvm nodes. A precomputed kernel row starts with its 1-based index."""
        if self.kernel == "precomputed":
            return build_nodes(np.column_stack([np.arange(len(X)) + 1, X]), 0)
        return build_nodes(X, 1)

    def solve_dual(self: Any, X: Any, class_indices: Any) -> tuple[Any, Any, Any]:
        order = class_indices.argsort(kind="stable")  # libsvm orders classes by first occurrence
        table = self.convert_rows(X)[order]
        options = self.build_options()
        problem = svm_problem([], [])
        problem.l = len(X)
        problem.y = create_pointer(class_indices[order], c_double)
        problem.x = create_row_pointers(table, svm_node)
        if error_message := libsvm.svm_check_parameter(problem, options):
            raise ValueError(error_message.decode())
        # libsvm draws the cross-validation folds for the probabilities with C's `rand`.
        CDLL(None).srand(int(check_random_state(self.random_state).randint(2**31 - 1)))
        model_pointer = libsvm.svm_train(problem, options)
        model = model_pointer.contents
        n_classes = len(self.classes_)
        n_pairs = n_classes * (n_classes - 1) // 2
        support = order[np.array(model.sv_indices[: model.l], int) - 1]
        dual_coef = np.array([row[: model.l] for row in model.sv_coef[: n_classes - 1]])
        intercept = -np.array(model.rho[:n_pairs])
        self.probA_ = np.array(model.probA[:n_pairs] if self.probability else [])
        self.probB_ = np.array(model.probB[:n_pairs] if self.probability else [])
        libsvm.svm_free_and_destroy_model(pointer(model_pointer))
        return support, dual_coef, intercept

    def call_predictor(self: Any, function: Any, X: Any, n_outputs: int) -> tuple[Any, Any]:
        """Call libsvm's prediction `function` on each row of `X`.

        Returns the predicted class indices, and the output values, of shape (len(X), n_outputs).
        """
        if self.kernel == "precomputed":
            vectors = build_nodes(self.support_[:, None] + 1, 0)
        else:
            vectors = build_nodes(self.support_vectors_, 1)
        coef = np.ascontiguousarray(self.sign * self.dual_coef_)
        model = svm_model()
        model.param = self.build_options()
        model.nr_class = len(self.classes_)
        model.l = len(vectors)
        model.SV = create_row_pointers(vectors, svm_node)
        model.sv_coef = create_row_pointers(coef, c_double)
        model.rho = create_pointer(-self.sign * self.intercept_, c_double)
        model.label = create_pointer(range(len(self.classes_)), c_int)
        model.nSV = create_pointer(self.n_support_, c_int)
        model.probA = create_pointer(self.probA_, c_double)
        model.probB = create_pointer(self.probB_, c_double)
        table = self.convert_rows(X)
        values = np.zeros((len(X), n_outputs))
        rows = zip(
            create_row_pointers(table, svm_node), create_row_pointers(values, c_double), strict=True
        )
        return np.array([function(model, row, output) for row, output in rows], int), values

    def compute_pair_values(self: Any, X: Any) -> Any:
        return self.call_predictor(libsvm.svm_predict_values, X, len(self.intercept_))[1]

    def predict_class_indices(self: Any, X: Any) -> Any:
        return self.call_predictor(libsvm.svm_predict_values, X, len(self.intercept_))[0]

    def compute_probabilities(self: Any, X: Any) -> Any:
        return self.call_predictor(libsvm.svm_predict_probability, X, len(self.classes_))[1]


class SVC(LibsvmMixin, SVCShell):  # type: ignore[misc]
    pass


class NuSVC(LibsvmMixin, NuSVCShell):  # type: ignore[misc]
    pass
