import { execFile } from 'node:child_process';
import { promisify } from 'node:util';

/** `seenAt` is where the programs will find their folder when they run. */
export async function installFromCondaForge(packages: string[], prefix: string, seenAt = prefix): Promise<void> {
  console.error(`Fetching ${packages.join(', ')} from conda-forge`);
  const place = ['--prefix', prefix, '--relocate-prefix', seenAt];
  try {
    await promisify(execFile)('micromamba', [
      ...['create', '--quiet', '--yes', ...place],
      ...['--override-channels', '--channel', 'conda-forge', ...packages],
    ]);
  } catch (cause) {
    if ((cause as NodeJS.ErrnoException).code !== 'ENOENT') throw cause;
    throw new Error(
      `The sandbox fetches ${packages.join(', ')} with micromamba, which is not on PATH. Install it: ` +
        'https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html',
      { cause },
    );
  }
}
