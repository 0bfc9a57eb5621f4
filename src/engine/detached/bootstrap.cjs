// The runner's command. It runs the code and the orders only if their digests match those in the Job.
const { readFileSync, writeFileSync } = require('node:fs');
const { createHash } = require('node:crypto');
const { gunzipSync } = require('node:zlib');

const files = ['/runner/code.gz', '/runner/orders.gz'].map((file) => readFileSync(file));
const digests = files.map((bytes) => createHash('sha256').update(bytes).digest('hex'));
if (digests.join() === process.env.DIGESTS) {
  const [code, orders] = files.map((bytes) => gunzipSync(bytes).toString());
  new Function('require', 'module', 'ORDERS', code)(require, {}, orders);
} else {
  // It exits 0, since the Job would start a failed pod again.
  writeFileSync(
    '/dev/termination-log',
    "The runner's code or orders don't match the digests in its Job, so nothing was run.",
  );
}
