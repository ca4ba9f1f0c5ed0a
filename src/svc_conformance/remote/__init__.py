"""Code that runs inside a subject, on any Python from 3.6 on.

The subject process imports `server`, and the modules that it calls, as the package `svc_subject`.
From `conversions`, `estimators`, `onnx_graphs` and `models`, the suite instead sends the source of
a function, with the top-level definitions that it uses. All of those share one namespace in the
subject, so their names must be unique.
"""
