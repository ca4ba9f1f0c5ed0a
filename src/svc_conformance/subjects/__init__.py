"""The implementations under test: scikit-learn in any interpreter, a drop-in, or a port."""
