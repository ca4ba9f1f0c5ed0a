"""Each failure that was copied into `regressions/` stays fixed."""


def test_saved_failure(gate, saved):
    gate.replay_file(saved)
