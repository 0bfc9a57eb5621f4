import fs from 'node:fs';
import path from 'node:path';
import { bundle } from '../build/bundle.ts';
import { kubeconfigFor } from '../sandbox/api.ts';
import type { Sandbox } from '../sandbox/sandbox.ts';
import { ensureImageArchive } from './build/image.ts';
import { IMAGES } from './images.ts';
import { API_ADDRESS, LOGS, SHARE } from './layout.ts';

/** Files that guests read at boot. They are shared, so that changing them doesn't require a new guest disk. */
export async function fillShare({ admin, authority }: Sandbox): Promise<void> {
  const at = (name: string): string => path.join(SHARE, name);
  for (const folder of [LOGS, at('images')]) fs.mkdirSync(folder, { recursive: true });
  for (const [name, image] of Object.entries(IMAGES)) {
    fs.copyFileSync(await ensureImageArchive(name, image), at(`images/${name}.tar`));
  }
  const guest = path.join(import.meta.dirname, 'guest');
  for (const file of fs.globSync('*.{sh,proto}', { cwd: guest })) fs.copyFileSync(path.join(guest, file), at(file));
  await bundle(at('csi-plugin.cjs'), path.join(guest, 'csi-plugin.ts'));
  fs.copyFileSync(authority.certFile, at('ca.crt'));
  fs.writeFileSync(at('kubeconfig'), kubeconfigFor({ ...admin, server: `https://${API_ADDRESS}` }));
}
