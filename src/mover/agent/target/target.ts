import fs from 'node:fs';
import type { MoverFailure } from '../../spec/report.ts';
import { atPath, CopyError, ERRNO, failureOf, shownPath } from '../failure.ts';
import { scratchLimit } from '../limits.ts';
import {
  LARGE_BYTES,
  type Attributes,
  type Fingerprint,
  type Method,
  type Request,
  type Slice,
  type TargetRequests,
} from '../messages.ts';
import { Digester } from '../system/digests.ts';
import { seek, syncFilesystem, unlink, type OpenFile } from '../system/libc.ts';
import { DIRECTORY, FILE, filesystemOf, fingerprintOf, statAt, statOf } from '../system/stat.ts';
import { isForeignLostAndFound, LOST_AND_FOUND } from '../system/tree.ts';
import type { ThreadData } from '../threads.ts';
import { setAttributes } from './attributes.ts';
import { DigestTables } from './digest-tables.ts';
import { openLarge, reserve } from './large-files.ts';
import { Sessions } from './sessions.ts';
import { compareSlice, writeSlice, type SliceContext } from './slices.ts';
import { putEntries } from './small-entries.ts';
import { tryFile, usageOf, walk } from './survey.ts';
import { TargetTree } from './target-tree.ts';

type Handlers = {
  [M in Method]: (argument: Request<M>['argument'], payload?: Buffer) => ReturnType<TargetRequests[M]>;
};

/** Carries out requests on the new volume, in the thread that calls it. Nothing stays open between two requests. */
export function localTarget(
  data: ThreadData,
): <M extends Method>(request: Request<M>, payload?: Buffer) => ReturnType<TargetRequests[M]> {
  const { isBlock, paths, accepts, blockBytes } = data.config;
  const root = atPath('', () => fs.openSync(paths.target, isBlock ? 'r+' : 'r'));
  const isLocal = filesystemOf(paths.target) !== undefined;
  const tables = new DigestTables(paths.scratch);
  const digester = new Digester(data.digestKey, blockBytes);
  const sessions = new Sessions(data);

  function inTree<T>(work: (tree: TargetTree) => T): T {
    using tree = new TargetTree(root, tables);
    return work(tree);
  }

  const inFile = <T>(path: string, work: (file: OpenFile, hasTable: boolean) => T): T =>
    inTree((tree) =>
      atPath(path, () => {
        using file = tree.reopen(path, FILE, fs.constants.O_RDWR);
        return work(file, statOf(file.fd).size >= LARGE_BYTES);
      }),
    );

  const inSlice = <T>({ path }: Slice, work: (context: SliceContext) => T): T =>
    isBlock
      ? work({ fd: root, digester, tables })
      : inFile(path, ({ fd }, hasTable) => work({ fd, digester, tables: hasTable ? tables : undefined }));

  const finish = (file: OpenFile, path: string, attributes: Attributes): Fingerprint =>
    fingerprintOf(setAttributes(file, path, attributes, accepts.attributes), isLocal);

  const handlers: Handlers = {
    begin: () => sessions.begin(),

    describe({ dropsLostAndFound }) {
      if (isBlock) return { deviceBytes: seek(root, 0, 'end') };
      const stat = statAt(root, LOST_AND_FOUND);
      if (dropsLostAndFound && stat && isForeignLostAndFound(LOST_AND_FOUND, stat)) {
        unlink(root, LOST_AND_FOUND, true, [ERRNO.ENOTEMPTY, ERRNO.EACCES, ERRNO.EPERM]);
      }
      return { ...tryFile(root), deviceBytes: 0 };
    },

    rootOwnerAndMode: () => statOf(root),

    survey({ countsTaken }) {
      const taken = { bytes: 0, inodes: 0 };
      if (countsTaken) {
        walk(root, (stat) => {
          sessions.requireCurrent();
          const { bytes, inodes } = usageOf(stat);
          taken.bytes += bytes;
          taken.inodes += inodes;
        });
      }
      const { bsize, bavail, bfree, files, ffree } = fs.statfsSync(paths.target);
      const space = { bytes: bavail * bsize, bytesForRoot: bfree * bsize, inodes: files > 0 ? ffree : Infinity };
      return { taken, space, scratchBytes: scratchLimit(paths.scratch) };
    },

    fingerprints: (wanted) =>
      inTree((tree) =>
        wanted.map((path) => atPath(path, () => tree.stat(path))).map((stat) => stat && fingerprintOf(stat, isLocal)),
      ),

    makeDirectories: (directories) =>
      inTree((tree) => {
        for (const directory of directories) atPath(directory.path, () => tree.ensureDirectory(directory));
      }),

    finishDirectories: (directories) =>
      inTree((tree) =>
        directories.map(({ path, attributes }): Fingerprint | MoverFailure => {
          try {
            using directory = tree.reopen(path, DIRECTORY);
            return finish(directory, path, attributes);
          } catch (error) {
            return failureOf(error, path);
          }
        }),
      ),

    putEntries: (request, payload) => inTree((tree) => putEntries({ tree, digester, finish }, request, payload)),

    openLarge: (file) =>
      inTree((tree) => atPath(file.paths[0] ?? '', () => openLarge({ tree, tables, digester }, file))),

    keepMapping: ({ path, mapping }) => tables.keepMapping(path, mapping),

    compareSlice: (slice) => inSlice(slice, (context) => compareSlice(context, slice)),

    writeSlice: (slice, payload = Buffer.alloc(0)) => inSlice(slice, (context) => writeSlice(context, slice, payload)),

    finishLarge: ({ path, attributes, reserved }) =>
      inFile(path, (file, hasTable) => {
        if (!reserve(file.fd, reserved) && !accepts.attributes) {
          throw new CopyError('attributes', `${shownPath(path)} has preallocated space.`);
        }
        const fingerprint = finish(file, path, attributes);
        if (hasTable) tables.setVersion(path, statOf(file.fd).version);
        return fingerprint;
      }),

    forgetDigests: () => tables.forgetAll(),

    flush: () => (isBlock ? fs.fsyncSync(root) : syncFilesystem(root)),
  };

  return ({ session, method, argument }, payload) => {
    const handle = (): never => (handlers[method] as (argument: unknown, payload?: Buffer) => never)(argument, payload);
    return method === 'begin' ? handle() : sessions.workFor(session, handle);
  };
}
