// An interpreter of the ONNX operators that a model's graph uses.
// A tensor is {shape, data}. The type of `data` is kept, so that float32 rounds as it does in inpp:
// a tree may split exactly at a value.

const ARRAYS = {
  float32: Float32Array,
  float64: Float64Array,
  int8: Int8Array,
  int16: Int16Array,
  int32: Int32Array,
};
const ONNX_FLOAT = 1;

function unpack({ type, shape, base64 }) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return { shape, data: new ARRAYS[type](bytes.buffer) };
}

const sizeOf = (shape) => shape.reduce((a, b) => a * b, 1);
const zeros = (shape, like) => ({ shape, data: new like.data.constructor(sizeOf(shape)) });
const replaced = (shape, axis, ...sizes) => [...shape.slice(0, axis), ...sizes, ...shape.slice(axis + 1)];

// The sizes before an axis, of it, and after it.
const around = (shape, axis) => [sizeOf(shape.slice(0, axis)), shape[axis], sizeOf(shape.slice(axis + 1))];

// Gives the numbers of each tensor, repeated to fill the shape that they share, and that shape.
function broadcast(tensors) {
  const rank = Math.max(...tensors.map((each) => each.shape.length));
  const padded = tensors.map((each) => [...Array(rank - each.shape.length).fill(1), ...each.shape]);
  const shape = padded[0].map((_, axis) => Math.max(...padded.map((own) => own[axis])));
  const stretched = tensors.map((tensor, position) => {
    let { data } = tensor;
    for (let axis = rank - 1; axis >= 0; axis--) {
      if (padded[position][axis] !== shape[axis]) data = repeat(data, sizeOf(shape.slice(axis + 1)), shape[axis]);
    }
    return data;
  });
  return [stretched, shape];
}

// Repeats each run of `length` numbers.
function repeat(data, length, times) {
  const out = new data.constructor(data.length * times);
  let at = 0;
  for (let start = 0; start < data.length; start += length) {
    for (let time = 0; time < times; time++) {
      for (let i = 0; i < length; i++) out[at++] = data[start + i];
    }
  }
  return out;
}

const unary = (f) => ([x]) => ({ shape: x.shape, data: x.data.map((value) => f(value)) });

const binary = (f) => (inputs) => {
  const [[a, b], shape] = broadcast(inputs);
  return { shape, data: a.map((value, i) => f(value, b[i])) };
};

function where(inputs) {
  const [[condition, a, b], shape] = broadcast(inputs);
  return { shape, data: a.map((value, i) => (condition[i] ? value : b[i])) };
}

// Multiplies by a matrix, and adds a row if there is one.
function multiply([x, weight, bias]) {
  const [inner, columns] = weight.shape;
  const out = zeros([...x.shape.slice(0, -1), columns], x);
  for (let row = 0; row * columns < out.data.length; row++) {
    const sums = bias ? Float64Array.from(bias.data) : new Float64Array(columns);
    for (let i = 0; i < inner; i++) {
      const value = x.data[row * inner + i];
      if (value === 0) continue;
      for (let j = 0; j < columns; j++) sums[j] += value * weight.data[i * columns + j];
    }
    out.data.set(sums, row * columns);
  }
  return out;
}

function reduceSum([x, axes], { keepdims = 1 }) {
  const axis = axes.data[0];
  const [outer, length, inner] = around(x.shape, axis);
  const out = zeros(keepdims ? replaced(x.shape, axis, 1) : replaced(x.shape, axis), x);
  for (let o = 0; o < outer; o++) {
    for (let k = 0; k < length; k++) {
      for (let i = 0; i < inner; i++) out.data[o * inner + i] += x.data[(o * length + k) * inner + i];
    }
  }
  return out;
}

function gather([x, indices], { axis = 0 }) {
  const [outer, length, inner] = around(x.shape, axis);
  const out = zeros(replaced(x.shape, axis, ...indices.shape), x);
  let at = 0;
  for (let o = 0; o < outer; o++) {
    for (const index of indices.data) {
      for (let i = 0; i < inner; i++) out.data[at++] = x.data[(o * length + index) * inner + i];
    }
  }
  return out;
}

function concat(parts, { axis }) {
  const length = parts.reduce((sum, part) => sum + part.shape[axis], 0);
  const out = zeros(replaced(parts[0].shape, axis, length), parts[0]);
  const [outer] = around(out.shape, axis);
  let at = 0;
  for (let o = 0; o < outer; o++) {
    for (const { data } of parts) {
      const step = data.length / outer;
      out.data.set(data.subarray(o * step, (o + 1) * step), at);
      at += step;
    }
  }
  return out;
}

function unsqueeze([{ shape, data }, axes]) {
  const axis = axes.data[0];
  return { shape: [...shape.slice(0, axis), 1, ...shape.slice(axis)], data };
}

// Over the last axis.
function softmax([x]) {
  const out = zeros(x.shape, x);
  const length = x.shape[x.shape.length - 1];
  for (let start = 0; start < x.data.length; start += length) {
    const logits = Array.from(x.data.subarray(start, start + length));
    const largest = Math.max(...logits);
    const odds = logits.map((logit) => Math.exp(logit - largest));
    const total = odds.reduce((a, b) => a + b);
    out.data.set(odds.map((each) => each / total), start);
  }
  return out;
}

// Finds each tree's first node, and each leaf's first vote. Nodes and votes come in order.
function indexTrees({ nodes_nodeids, target_treeids, target_nodeids }) {
  const roots = [];
  nodes_nodeids.data.forEach((id, node) => {
    if (id === 0) roots.push(node);
  });
  const firstVote = new Int32Array(nodes_nodeids.data.length + 1);
  target_nodeids.data.forEach((id, vote) => firstVote[roots[target_treeids.data[vote]] + id + 1]++);
  for (let node = 1; node < firstVote.length; node++) firstVote[node] += firstVote[node - 1];
  return { roots, firstVote };
}

function sumLeaves([x], trees) {
  trees.index ??= indexTrees(trees);
  const { roots, firstVote } = trees.index;
  const [rows, features] = x.shape;
  const out = zeros([rows, trees.n_targets], x);
  for (let row = 0; row < rows; row++) {
    const sums = new Float64Array(trees.n_targets);
    for (const root of roots) {
      let node = root;
      while (!trees.nodes_modes.data[node]) {
        const value = x.data[row * features + trees.nodes_featureids.data[node]];
        const next = value <= trees.nodes_values.data[node] ? trees.nodes_truenodeids : trees.nodes_falsenodeids;
        node = root + next.data[node];
      }
      for (let vote = firstVote[node]; vote < firstVote[node + 1]; vote++) {
        sums[trees.target_ids.data[vote]] += trees.target_weights.data[vote];
      }
    }
    out.data.set(sums, row * trees.n_targets);
  }
  return out;
}

const OPERATORS = {
  Add: binary((a, b) => a + b),
  And: binary((a, b) => a && b),
  Cast: ([{ shape, data }], { to }) => ({ shape, data: new (to === ONNX_FLOAT ? Float32Array : Float64Array)(data) }),
  Concat: concat,
  Div: binary((a, b) => a / b),
  Equal: binary((a, b) => a === b),
  Exp: unary(Math.exp),
  Gather: gather,
  Gemm: multiply,
  IsNaN: unary(Number.isNaN),
  Log: unary(Math.log),
  MatMul: multiply,
  Max: binary(Math.max),
  Mean: binary((a, b) => (a + b) / 2),
  Min: binary(Math.min),
  Mul: binary((a, b) => a * b),
  ReduceSum: reduceSum,
  Relu: unary((x) => Math.max(x, 0)),
  Sigmoid: unary((x) => 1 / (1 + Math.exp(-x))),
  Softmax: softmax,
  Sub: binary((a, b) => a - b),
  TreeEnsembleRegressor: sumLeaves,
  Unsqueeze: unsqueeze,
  Where: where,
};

// Gives the function from one row, as both ends of each feature in turn, to the graph's output.
// It throws unless it gives inpp's own answers for the graph's examples.
function loadModel(graph, tolerance) {
  const unpackAll = (values) =>
    Object.fromEntries(Object.entries(values).map(([name, value]) => [name, value.base64 === undefined ? value : unpack(value)]));
  const constants = unpackAll(graph.constants);
  const nodes = graph.nodes.map((node) => ({ ...node, attributes: unpackAll(node.attributes) }));

  function predict(row) {
    const values = { ...constants, X: { shape: [1, row.length / 2, 2], data: Float64Array.from(row) } };
    for (const { operator, inputs, output, attributes } of nodes) {
      values[output] = OPERATORS[operator](inputs.map((name) => values[name]), attributes);
    }
    return Array.from(values[graph.output].data);
  }

  const [examples, answers] = [unpack(graph.examples), unpack(graph.answers)];
  const [count, classes] = answers.shape;
  const length = examples.data.length / count;
  for (let example = 0; example < count; example++) {
    const found = predict(examples.data.subarray(example * length, (example + 1) * length));
    const agrees = found.every((chance, code) => Math.abs(chance - answers.data[example * classes + code]) <= tolerance);
    if (!agrees) throw new Error("The answers differ from those of inpp.");
  }
  return predict;
}
