import { execFile } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { promisify } from 'node:util';

const execute = promisify(execFile);

/** Disables apt's hooks, which would modify the host system. */
const aptSettings = (folder: string, installed: string): string => `
Dir::State "${folder}";
Dir::State::status "${installed}";
Dir::Cache "${folder}";
Debug::NoLocking "true";
APT::Sandbox::User "root";
#clear APT::Update::Pre-Invoke;
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
`;

/** Unpacks packages, with those of their dependencies that `installed` doesn't list. It needs neither root nor apt's lists. */
export async function unpackFromDebian(
  packages: string[],
  prefix: string,
  installed = '/var/lib/dpkg/status',
): Promise<void> {
  console.error(`Fetching ${packages.join(', ')} with apt-get`);
  const folder = path.join(prefix, '.apt');
  const [settings, archives] = [path.join(folder, 'apt.conf'), path.join(folder, 'archives')];
  for (const part of ['lists', 'archives']) fs.mkdirSync(path.join(folder, part, 'partial'), { recursive: true });
  fs.writeFileSync(settings, aptSettings(folder, installed));
  const apt = (...args: string[]): Promise<unknown> => execute('apt-get', ['-qq', '-y', '-c', settings, ...args]);
  // A source that is out of reach fails the update, and matters only if the packages are then not found.
  const updateFailure = await apt('update').then(() => '', String);
  try {
    await apt('install', '--download-only', '--reinstall', '--no-install-recommends', ...packages);
  } catch (cause) {
    throw new Error(
      `The sandbox could not fetch ${packages.join(', ')} with apt-get. Install your system's packages.\n` +
        `${updateFailure}${String(cause)}`,
      { cause },
    );
  }
  for (const archive of fs.globSync('*.deb', { cwd: archives })) {
    await execute('dpkg-deb', ['--extract', path.join(archives, archive), prefix]);
  }
  fs.rmSync(folder, { recursive: true });
}

/** For LD_LIBRARY_PATH. */
export const librariesIn = (prefix: string): string =>
  fs
    .globSync('{lib,usr/lib}/*-linux-*', { cwd: prefix })
    .map((folder) => path.join(prefix, folder))
    .join(path.delimiter);
