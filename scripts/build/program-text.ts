import { build } from 'esbuild';

export const PROGRAM_SUFFIX = '?bundle';

/** A program that the plugin sends along to a pod, as one CommonJS file. */
export async function programText(entry: string): Promise<string> {
  const { outputFiles } = await build({
    entryPoints: [entry],
    bundle: true,
    platform: 'node',
    target: 'node22',
    minify: true,
    write: false,
  });
  return outputFiles[0]?.text ?? '';
}
