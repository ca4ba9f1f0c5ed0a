# /// script
# dependencies = ["scikit-learn==1.10.0"]
# ///
"""libsvm-js, given each model in libsvm's text format. First: npm install libsvm-js@0.2.1"""

import json
import subprocess

import numpy as np

SERVER_SOURCE = """
const SVM = require("libsvm-js/asm");
console.log(require("libsvm-js/package.json").version);
require("readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const { text, queries, with_proba } = JSON.parse(line);
  const svm = SVM.load(text);
  const predictProba = (x) => svm.predictOneProbability(x).estimates.map((e) => e.probability);
  console.log(JSON.stringify([svm.predict(queries), with_proba && queries.map(predictProba)]));
  svm.free();
});
"""
node = subprocess.Popen(
    ["node", "-e", SERVER_SOURCE], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
)

NAME = "libsvm-js"
VERSIONS = {"libsvm-js": node.stdout.readline().strip()}
OUTPUTS = ["predict", "proba"]

if not VERSIONS["libsvm-js"]:
    raise ImportError("in this directory, run: npm install libsvm-js@0.2.1")


def format_model(model, with_proba):
    """Return `model` in libsvm's text format, with Platt's parameters if `with_proba`."""
    n_classes = len(model.classes_)
    sign = -1 if n_classes == 2 else 1  # with two classes, scikit-learn negates libsvm's signs
    header = {
        "svm_type": "c_svc",
        "kernel_type": "polynomial" if model.kernel == "poly" else model.kernel,
        "degree": model.degree,
        "gamma": float(model._gamma),
        "coef0": float(model.coef0),
        "nr_class": n_classes,
        "total_sv": len(model.support_),
        "rho": -sign * model.intercept_,
        "label": range(n_classes),
        "nr_sv": model.n_support_,
    }
    if with_proba:
        header |= {"probA": model.probA_, "probB": model.probB_}
    lines = [[name, *np.ravel(value)] for name, value in header.items()] + [["SV"]]
    for coefficients, vector in zip(sign * model.dual_coef_.T, model.support_vectors_, strict=True):
        lines.append(
            [*coefficients, *(f"{index}:{entry}" for index, entry in enumerate(vector, 1))]
        )
    return "".join(" ".join(map(str, line)) + "\n" for line in lines)


def evaluate(model, queries):
    """Return libsvm-js's labels for `model` on `queries`, and any multiclass probabilities."""
    # With two classes, libsvm returns the plain sigmoid, which scikit-learn goes on to couple.
    with_proba = hasattr(model, "predict_proba") and len(model.classes_) > 2
    request = {
        "text": format_model(model, with_proba),
        "queries": queries.tolist(),
        "with_proba": with_proba,
    }
    print(json.dumps(request), file=node.stdin, flush=True)
    winners, probabilities = json.loads(node.stdout.readline())
    outputs = {"predict": model.classes_[winners]}
    if with_proba:
        outputs["proba"] = np.array(probabilities, float)
    return outputs
