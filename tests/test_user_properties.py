"""Each estimator property, and each property from `--properties`, holds on each batch."""


def test_user_property(gate, user_property, batch):
    gate.verify_property(user_property, batch)
