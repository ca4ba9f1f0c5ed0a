"""Each known defect's witness shows that defect or none, and nothing else, under every probe."""


def test_witness(gate, defect):
    gate.run_witness(defect)
