"""A drop-in with four independent faults, for `python -m benchmarks.gate_speed drop_in`."""

from sklearn import svm


class FaultsMixin:
    def fit(self, X, y, sample_weight=None):
        if self.gamma == "auto":
            raise ValueError("gamma='auto' is not supported")
        return super().fit(X, y, None if self.kernel == "rbf" else sample_weight)

    def decision_function(self, X):
        return super().decision_function(X) * (1 + 1e-6 * (self.kernel == "poly"))

    def predict(self, X):
        labels = super().predict(X)
        return labels[::-1] if len(self.classes_) > 3 else labels


class SVC(FaultsMixin, svm.SVC):
    pass


class NuSVC(FaultsMixin, svm.NuSVC):
    pass
