"""Mutants and conforming variants of scikit-learn, which measure the gate's fault detection."""
