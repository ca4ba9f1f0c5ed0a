"""Groups a run's failures into faults, learns their conditions, and decides the verdict."""
