import { createHash } from 'node:crypto';
import fs from 'node:fs';
import path from 'node:path';
import { execute } from '../../sandbox/tools.ts';
import type { Image } from '../images.ts';
import { ensureBuilt } from './cache.ts';
import { withDebianFiles } from './debian-files.ts';
import { fillRoot } from './root-folder.ts';

const ARCHIVE = 'image.tar';

/** `lab.test/NAME:1`, as an archive that containerd can import. */
export async function ensureImageArchive(name: string, image: Image): Promise<string> {
  const built = await ensureBuilt(`image-${name}`, image, (folder) =>
    withDebianFiles(['libc6', ...image.packages], async (debian) => {
      const [root, parts] = [path.join(debian, '.root'), path.join(debian, '.parts')];
      await fillRoot(root, debian, image.programs, !image.lacksShell);
      fs.mkdirSync(parts);
      const layer = path.join(parts, 'layer.tar');
      await execute('tar', ['--owner=0', '--group=0', '--numeric-owner', '-C', root, '-cf', layer, '.']);
      const layerId = `sha256:${createHash('sha256').update(fs.readFileSync(layer)).digest('hex')}`;
      const documents = {
        'config.json': {
          architecture: 'amd64',
          os: 'linux',
          config: { Env: ['PATH=/usr/sbin:/usr/bin:/bin'], Cmd: image.command },
          rootfs: { type: 'layers', diff_ids: [layerId] },
        },
        'manifest.json': [{ Config: 'config.json', RepoTags: [`lab.test/${name}:1`], Layers: ['layer.tar'] }],
      };
      for (const [file, each] of Object.entries(documents))
        fs.writeFileSync(path.join(parts, file), JSON.stringify(each));
      await execute('tar', ['-C', parts, '-cf', path.join(folder, ARCHIVE), ...fs.readdirSync(parts)]);
    }),
  );
  return path.join(built, ARCHIVE);
}
