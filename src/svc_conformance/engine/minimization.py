"""Greedy minimization of a failing input: a generated case, or the rows given to a saved model."""

from collections.abc import Callable, Hashable, Iterator, Sequence


def minimize_input[T](
    value: T,
    passes: Sequence[Callable[[T], Iterator[T]]],
    is_failing: Callable[[T], bool],
    get_key: Callable[[T], Hashable],
    max_attempts: int,
) -> T:
    """Greedily simplify `value`, and return the simplest form that satisfies `is_failing`.

    Each of `passes` yields simpler candidates, and is restarted on the first failing one. `value`
    is returned if none fails. `is_failing` is called at most `max_attempts` times, and never twice
    on candidates with the same `get_key`.
    """
    attempted_keys: set[Hashable] = set()
    while True:
        previous_value = value
        for simplify in passes:
            candidates = simplify(value)
            while (candidate := next(candidates, None)) is not None:
                key = get_key(candidate)
                if key in attempted_keys:
                    continue
                if len(attempted_keys) == max_attempts:
                    return value
                attempted_keys.add(key)
                if is_failing(candidate):
                    value = candidate
                    candidates = simplify(value)
        if value is previous_value:
            return value
