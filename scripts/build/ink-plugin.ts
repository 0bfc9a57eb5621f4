// ink and its layout engine use top-level await, which a single executable's CommonJS entry can't hold.
import { readFile } from 'node:fs/promises';
import type { Plugin } from 'esbuild';

const DEV_BLOCKS = /^if \(process\.env\['DEV'\] === 'true'\) \{\n[^]*?^\}$/gm;
const WASM = /(?<=data:application\/octet-stream;base64,)[\w+/=]+/;

/** Emscripten loads synchronously if the module is instantiated synchronously. */
const SYNCHRONOUS_YOGA = `
  import loadYoga, { wasm } from '../binaries/yoga-wasm-base64-esm.js';
  import wrapAssembly from './wrapAssembly.js';
  const loaded = {
    instantiateWasm(imports, receive) {
      const instance = new WebAssembly.Instance(new WebAssembly.Module(Buffer.from(wasm, 'base64')), imports);
      receive(instance);
      return instance.exports;
    },
  };
  loadYoga(loaded);
  export default wrapAssembly(loaded);
  export * from './generated/YGEnums.js';
`;

async function sourceWith(pattern: RegExp, file: string): Promise<string> {
  const source = await readFile(file, 'utf8');
  if (source.search(pattern) < 0)
    throw new Error(`${file} has changed, and scripts/build/ink-plugin.ts must be updated.`);
  return source;
}

export const inkWithoutTopLevelAwait: Plugin = {
  name: 'ink-without-top-level-await',
  setup(build) {
    build.onLoad({ filter: /[\\/]ink[\\/]build[\\/]reconciler\.js$/ }, async ({ path }) => ({
      contents: (await sourceWith(DEV_BLOCKS, path)).replace(DEV_BLOCKS, ''),
    }));
    build.onLoad({ filter: /yoga-layout[\\/]dist[\\/]src[\\/]index\.js$/ }, () => ({ contents: SYNCHRONOUS_YOGA }));
    build.onLoad({ filter: /yoga-wasm-base64-esm\.js$/ }, async ({ path }) => {
      const source = await sourceWith(WASM, path);
      return { contents: `${source.replace(WASM, '')}\nexport const wasm = '${WASM.exec(source)?.[0]}';` };
    });
  },
};
