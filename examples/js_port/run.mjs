// Checks svc.mjs against the test vectors: node run.mjs vectors.json
import { readFileSync } from "node:fs";
import { evaluate } from "./svc.mjs";

const OUTPUTS = ["ovo", "ovr", "predict", "break_ties", "proba"]; // those that the port has
const PRECISION = "float64";

function isAllowed(observed, { expected, [PRECISION]: allowed }) {
  if (!expected) return allowed.includes(observed);
  // Written with <=, so that a NaN fails.
  const isClose = (value, i) => allowed[i] === null || Math.abs(observed[i] - value) <= allowed[i];
  return observed?.length === expected.length && expected.every(isClose);
}

const { format, version, groups } = JSON.parse(readFileSync(process.argv[2], "utf8"));
if (format !== "svc-conformance vectors" || version !== 1) throw Error("not version 1 vectors");

for (const { name, catches, tests } of groups) {
  const failures = [];
  for (const [t, { model, queries }] of tests.entries())
    for (const [q, query] of queries.entries()) {
      const observed = evaluate(model, query.x);
      for (const output of OUTPUTS)
        if (query[output] && !isAllowed(observed[output], query[output]))
          failures.push(`test ${t}, query ${q}: ${output} is ${observed[output]}`);
    }
  console.log(failures.length ? `FAILED ${name}: ${catches}\n  ${failures[0]}` : `ok ${name}`);
  if (failures.length) process.exitCode = 1;
}
