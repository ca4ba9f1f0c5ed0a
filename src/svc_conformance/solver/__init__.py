"""The optimisation problem of a fit, its optimality conditions and their tolerances."""
