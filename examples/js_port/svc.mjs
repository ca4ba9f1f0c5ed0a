// An SVC's outputs for one query, from a model as the test vectors hold it.

const sum = (values) => values.reduce((total, value) => total + value, 0);
const findArgmax = (scores) => scores.indexOf(Math.max(...scores));

function computeKernelValues({ kernel, gamma, coef0, degree, support, support_vectors }, x) {
  if (kernel === "precomputed") return support.map((column) => x[column]);
  const dot = (v) => sum(v.map((entry, f) => entry * x[f]));
  const formulas = {
    linear: dot,
    poly: (v) => (gamma * dot(v) + coef0) ** degree,
    rbf: (v) => Math.exp(-gamma * sum(v.map((entry, f) => (entry - x[f]) ** 2))),
    sigmoid: (v) => Math.tanh(gamma * dot(v) + coef0),
  };
  return support_vectors.map(formulas[kernel]);
}

// Returns each pair of class indices with its decision value, positive if class i wins.
function computePairValues(model, x) {
  const { classes, n_support, dual_coef, intercept } = model;
  const K = computeKernelValues(model, x);
  const sign = classes.length === 2 ? -1 : 1; // scikit-learn negates libsvm's signs
  const computeKernelSum = (classIndex, row) => {
    const start = sum(n_support.slice(0, classIndex));
    const coefficients = dual_coef[row].slice(start, start + n_support[classIndex]);
    return sum(coefficients.map((coefficient, s) => coefficient * K[start + s]));
  };
  const pairs = [];
  for (let i = 0; i < classes.length; i++)
    for (let j = i + 1; j < classes.length; j++) {
      const kernelSum = computeKernelSum(i, j - 1) + computeKernelSum(j, i);
      pairs.push({ i, j, value: sign * (kernelSum + intercept[pairs.length]) });
    }
  return pairs;
}

// Returns each class's probability: Platt's sigmoid for each pair, then libsvm's exact iteration.
function computeProbabilities({ classes, probA, probB }, pairs) {
  const k = classes.length;
  const Q = classes.map(() => classes.map(() => 0));
  pairs.forEach(({ i, j, value }, pair) => {
    const probability = 1 / (1 + Math.exp(probA[pair] * value + probB[pair]));
    const r = Math.min(Math.max(probability, 1e-7), 1 - 1e-7);
    Q[i][i] += (1 - r) ** 2;
    Q[j][j] += r ** 2;
    Q[i][j] = Q[j][i] = -r * (1 - r);
  });
  let p = classes.map(() => 1 / k);
  const dotWithP = (row) => sum(row.map((entry, c) => entry * p[c]));
  const computeResidual = (c) => dotWithP(Q.map(dotWithP)) - dotWithP(Q[c]);
  for (let sweep = 0; sweep < Math.max(100, k); sweep++) {
    if (classes.every((_, c) => Math.abs(computeResidual(c)) < 0.005 / k)) break;
    for (let c = 0; c < k; c++) {
      const step = computeResidual(c) / Q[c][c];
      p[c] += step;
      p = p.map((probability) => probability / (1 + step));
    }
  }
  return p;
}

export function evaluate(model, x) {
  const { classes } = model;
  const pairs = computePairValues(model, x);
  const [votes, wins, totals] = [0, 0, 0].map(() => classes.map(() => 0));
  for (const { i, j, value } of pairs) {
    votes[value > 0 ? i : j]++;
    wins[value >= 0 ? i : j]++; // in one-vs-rest, a zero votes for the first class
    totals[i] += value;
    totals[j] -= value;
  }
  const scores = totals.map((total, c) => wins[c] + total / (3 * (Math.abs(total) + 1)));
  const isBinary = classes.length === 2;
  const ovo = pairs.map(({ value }) => (isBinary ? -value : value));
  return {
    ovo,
    ovr: isBinary ? ovo : scores,
    predict: classes[findArgmax(votes)],
    break_ties: classes[findArgmax(isBinary ? votes : scores)],
    proba: model.probA && computeProbabilities(model, pairs),
  };
}
