// One number of each kind for each op, over its outputs.
import {
  dtypeOf,
  errors,
  errorsOf,
  isInput,
  nonfiniteOf,
  opOf,
  ops,
  TENSOR_FLAGS,
  tensors,
  texts,
} from "page/model.js";

const unknown = () => new Float64Array(ops.length).fill(NaN);
const least = (a, b) => (Number.isNaN(a) || b < a ? b : a);
const greatest = (a, b) => (Number.isNaN(a) || b > a ? b : a);

// TT-NN's reports have only the correlation with the reference.
const isByPcc = errors.relativeL2.every(Number.isNaN) && !errors.pccGap.every(Number.isNaN);
const measure = isByPcc ? errors.pccGap : errors.relativeL2;

export const profile = {
  min: unknown(),
  max: unknown(),
  limit: unknown(),
  nonfinite: new Float64Array(ops.length),
  errorName: isByPcc ? "Error as 1 − PCC" : "Relative L2 error",
  // By basis. It is infinite where an element differs in being finite.
  errors: new Map(),
  worstError: unknown(),
  failedError: unknown(), // Of the outputs that verification has failed.
};

function addErrors(op, tensor) {
  for (const row of errorsOf(tensor)) {
    const error = errors.nonfinite[row] ? Infinity : measure[row];
    if (Number.isNaN(error)) continue;
    const basis = texts[errors.basis[row]];
    if (!profile.errors.has(basis)) profile.errors.set(basis, unknown());
    const column = profile.errors.get(basis);
    column[op] = greatest(column[op], error);
    profile.worstError[op] = greatest(profile.worstError[op], column[op]);
    if (errors.failed[row]) profile.failedError[op] = greatest(profile.failedError[op], error);
  }
}

for (let tensor = 0; tensor < tensors.length; tensor++) {
  const op = opOf[tensor];
  if (isInput(tensor) || tensors.flags[tensor] & TENSOR_FLAGS.uninitialised) continue;
  const dtype = dtypeOf(tensor);
  profile.min[op] = least(profile.min[op], tensors.min[tensor]);
  profile.max[op] = greatest(profile.max[op], tensors.max[tensor]);
  profile.nonfinite[op] += nonfiniteOf(tensor);
  if (dtype?.isFloat) profile.limit[op] = least(profile.limit[op], dtype.max);
  if (tensors.errorCount[tensor] > 0) addErrors(op, tensor);
}
