// Loaded before the agent, in each of its threads. At each moment, it runs the script /hooks/MOMENT if there is one.
// A script that returns something replaces the call.
const fs = require('node:fs');
const { isMainThread } = require('node:worker_threads');
const ffi = require('node:ffi');

const { functions } = ffi.dlopen(null, { __errno_location: { return: 'pointer' } });
const errno = new Int32Array(ffi.toArrayBuffer(functions.__errno_location(), 4, false));
const { readSync, writeSync, readFileSync } = fs;
const state = { calls: 0 };
let isInHook = false;

const volumeOf = (fd) => /^\/(source|target)(\/|$)/.exec(fs.readlinkSync(`/proc/self/fd/${fd}`))?.[1];

function fail(code) {
  errno[0] = require('node:os').constants.errno[code];
  return -1;
}

function at(moment, args) {
  if (isInHook || !fs.existsSync(`/hooks/${moment}`)) return undefined;
  let script;
  try {
    isInHook = true;
    script = readFileSync(`/hooks/${moment}`, 'utf8');
  } catch {
    // The test has just removed it.
  }
  try {
    return script && new Function('fs', 'ffi', 'args', 'state', 'fail', script)(fs, ffi, args, state, fail);
  } finally {
    isInHook = false;
  }
}

const wrap =
  (momentOf, call) =>
  (...args) =>
    (isMainThread ? undefined : at('call', args)) ?? at(momentOf(args), args) ?? call(...args);

const ON_A_VOLUME = ['syncfs', 'openat', 'lseek', 'flistxattr'];

function dlopen(library, definitions) {
  const [[name, call]] = Object.entries(ffi.dlopen(library, definitions).functions);
  const momentOf = ([fd]) => (ON_A_VOLUME.includes(name) ? `${name}-${volumeOf(fd)}` : name);
  return { functions: { [name]: name.startsWith('EVP') ? call : wrap(momentOf, call) } };
}

const { getBuiltinModule } = process;
process.getBuiltinModule = (name) => (name === 'node:ffi' ? { ...ffi, dlopen } : getBuiltinModule(name));
fs.readSync = wrap(([fd]) => `read-${volumeOf(fd)}`, readSync);
fs.writeSync = wrap(([fd]) => `write-${volumeOf(fd)}`, writeSync);
fs.readFileSync = (...args) => at('read-file', args) ?? readFileSync(...args);
