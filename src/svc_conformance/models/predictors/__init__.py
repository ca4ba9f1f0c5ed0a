"""Predictors, which return outputs for a batch: an estimator, a port, a graph or a stored file."""
