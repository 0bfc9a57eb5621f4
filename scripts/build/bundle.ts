import path from 'node:path';
import { build } from 'esbuild';
import type { Plugin } from 'esbuild';
import { clientNodeWithoutClients } from './client-node-plugin.ts';
import { inkWithoutTopLevelAwait } from './ink-plugin.ts';
import { buildConstants, rawText } from './program-text.ts';

export const ROOT = path.resolve(import.meta.dirname, '../..');

const MEASURES_TEXT = /[\\/](src[\\/]output[\\/]format[\\/]text\.ts|node_modules[\\/](yargs|cliui)[\\/].*\.mjs)$/;

/** Loads the text-width libraries on first use. Loading them takes a fifth of a `status` run, and most runs never call them. */
const textToolsOnFirstCall: Plugin = {
  name: 'text-tools-on-first-call',
  setup(bundler) {
    bundler.onResolve({ filter: /^(string-width|cli-truncate|wrap-ansi)$/ }, ({ path: name, importer, resolveDir }) =>
      // Each importer keeps its own version.
      MEASURES_TEXT.test(importer)
        ? { path: path.relative(ROOT, path.join(resolveDir, name)), namespace: 'deferred' }
        : null,
    );
    bundler.onLoad({ filter: /./, namespace: 'deferred' }, ({ path: wanted }) => ({
      contents: `export default (...args) => require('${path.basename(wanted)}').default(...args);`,
      resolveDir: path.resolve(ROOT, path.dirname(wanted)),
    }));
  },
};

/** Writes the whole program as one CommonJS file, so name it `.cjs`. Resolves to the files that went into it. */
export async function bundle(outFile: string, entry = 'src/main.ts'): Promise<string[]> {
  const { metafile } = await build({
    absWorkingDir: ROOT,
    entryPoints: [entry],
    outfile: path.resolve(outFile),
    bundle: true,
    platform: 'node',
    format: 'cjs',
    target: 'node24',
    // The whole file is read at every start. Names stay, so that a stack trace in a bug report means something.
    minifyWhitespace: true,
    minifySyntax: true,
    lineLimit: 200,
    legalComments: 'none',
    // A single executable has no loader for import().
    supported: { 'dynamic-import': false },
    define: { ...buildConstants(), 'process.env.NODE_ENV': '"production"', 'import.meta.url': 'importMetaUrl' },
    banner: { js: '"use strict";const importMetaUrl=require("node:url").pathToFileURL(__filename).href;' },
    plugins: [rawText, clientNodeWithoutClients, textToolsOnFirstCall, inkWithoutTopLevelAwait],
    metafile: true,
    logLevel: 'warning',
  });
  const inputs = Object.values(metafile.outputs).flatMap((output) => Object.entries(output.inputs));
  return inputs
    .filter(([file, { bytesInOutput }]) => bytesInOutput > 0 && !/^(deferred|client-node):/.test(file))
    .map(([file]) => path.join(ROOT, file));
}
