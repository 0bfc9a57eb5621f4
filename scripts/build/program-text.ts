import { readFile } from 'node:fs/promises';
import path from 'node:path';
import { build, type Plugin } from 'esbuild';
import { clientNodeWithoutClients } from './client-node-plugin.ts';

export const PROGRAM_SUFFIX = '?bundle';

/** What is fixed when the plugin is built, also in the programs that it sends to pods. */
export const buildConstants = (): Record<string, string> => ({
  'process.env.STS_BUILD_IMAGE_DIGEST': JSON.stringify(process.env.STS_BUILD_IMAGE_DIGEST ?? ''),
});

/** `import script from './frame.sh?raw'`, or from `./main.ts?bundle`, as under vitest. */
export const rawText: Plugin = {
  name: 'raw-text',
  setup(bundler) {
    bundler.onResolve({ filter: /\?(raw|bundle)$/ }, (request) => {
      const [file = '', form] = request.path.split('?');
      return { path: path.resolve(request.resolveDir, file), suffix: `?${form}` };
    });
    bundler.onLoad({ filter: /[\\/]src[\\/]/ }, async ({ path: file, suffix }) => {
      if (!suffix) return null;
      const text = await (suffix === PROGRAM_SUFFIX ? programText(file) : readFile(file, 'utf8'));
      // A checkout on Windows may have changed the line ends, and the text runs in a Linux pod.
      return { contents: text.replaceAll('\r\n', '\n'), loader: 'text' };
    });
  },
};

/** A program that the plugin sends along to a pod, as one script that uses `require`. */
export async function programText(entry: string): Promise<string> {
  const { outputFiles } = await build({
    entryPoints: [entry],
    bundle: true,
    platform: 'node',
    target: 'node22',
    // The agent is evaluated as a script, where its names would otherwise replace globals.
    format: 'iife',
    minify: true,
    define: buildConstants(),
    legalComments: 'none',
    plugins: [rawText, clientNodeWithoutClients],
    write: false,
  });
  return outputFiles[0]?.text ?? '';
}
