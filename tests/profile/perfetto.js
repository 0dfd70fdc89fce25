// Usage: node perfetto.js WEB_DIST TRACE SQL
// Runs Perfetto's trace processor, as built for its web page, and prints the one text that SQL selects.
const fs = require("node:fs");
const path = require("node:path");
const vm = require("node:vm");

const [folder, trace, sql] = process.argv.slice(2);

// The messages and fields of Perfetto's trace_processor.proto.
const APPEND = 1;
const FINALIZE = 2;
const QUERY = 3;
const RPC = { request: 2, fatal: 5, data: 101, query: 103, appended: 201, result: 203 };

function varint(number) {
  return number < 128 ? [number] : [(number & 127) | 128, ...varint(number >>> 7)];
}

function field(number, bytes) {
  return Buffer.concat([Buffer.from([...varint(number * 8 + 2), ...varint(bytes.length)]), bytes]);
}

function request(method, body = Buffer.alloc(0)) {
  return field(1, Buffer.concat([Buffer.from([RPC.request * 8, method]), body]));
}

// The contents of each field with this number. Others are numbers, or have a length too.
function fields(bytes, wanted) {
  let at = 0;
  const next = () => (bytes[at] < 128 ? bytes[at++] : bytes[at++] - 128 + 128 * next());
  const found = [];
  while (at < bytes.length) {
    const tag = next();
    const length = tag % 8 === 1 ? 8 : next();
    if (tag === wanted * 8 + 2) found.push(bytes.subarray(at, at + length));
    if (tag % 8 !== 0) at += length;
  }
  return found;
}

const within = (bytes, ...numbers) =>
  numbers.reduce((all, number) => all.flatMap((each) => fields(each, number)), [bytes]);

// The bundle expects to be a browser's worker, which loads its code with XMLHttpRequest.
const worker = vm.createContext({
  console: { log() {}, warn() {}, error: console.error },
  location: { href: "" },
  WorkerGlobalScope: class {},
  XMLHttpRequest: class {
    open(_, name) {
      this.response = fs.readFileSync(path.join(folder, name));
    }
    send() {}
  },
  crypto: require("node:crypto").webcrypto,
  performance,
  setTimeout,
  TextDecoder,
  Uint8Array,
});
worker.self = worker;
vm.runInContext(fs.readFileSync(path.join(folder, "engine_bundle.js"), "utf8"), worker);

setTimeout(() => {
  const replies = [];
  const port = { postMessage: (bytes) => replies.push(bytes) };
  worker.onmessage({ data: port });
  port.onmessage({ data: request(APPEND, field(RPC.data, fs.readFileSync(trace))) });
  port.onmessage({ data: request(FINALIZE) });
  port.onmessage({ data: request(QUERY, field(RPC.query, field(1, Buffer.from(sql)))) });

  const all = Buffer.concat(replies);
  const errors = [[RPC.fatal], [RPC.appended, 2], [RPC.result, 2]].flatMap((place) =>
    within(all, 1, ...place),
  );
  if (errors.length > 0) throw new Error(errors.join("\n"));
  console.log(within(all, 1, RPC.result, 3, 5).join("").replaceAll("\0", ""));
});
