import fs from 'node:fs';
import type { MoverFailure } from '../../spec/report.ts';
import { atPath, CopyError, ERRNO, failureOf, shownPath } from '../failure.ts';
import { scratchLimit } from '../limits.ts';
import { LARGE_BYTES, type Method, type Request, type Slice, type TargetRequests } from '../messages.ts';
import { Digester } from '../system/digests.ts';
import { mapSlices, unwrittenRanges } from '../system/extents.ts';
import { fallocate, seek, syncFilesystem, unlink } from '../system/libc.ts';
import { DIRECTORY, FILE, filesystemOf, statAt, statOf, withoutCtime } from '../system/stat.ts';
import { isForeignLostAndFound, LOST_AND_FOUND } from '../system/tree.ts';
import type { ThreadData } from '../threads.ts';
import { setAttributes } from './attributes.ts';
import { DigestTables } from './digest-tables.ts';
import { Sessions } from './sessions.ts';
import { compareSlice, writeSlice, type SliceContext } from './slices.ts';
import { putEntries } from './small-entries.ts';
import { forcedOwnerOn, usageOf, walk } from './survey.ts';
import { createFile, TargetTree } from './target-tree.ts';

type Handlers = {
  [M in Method]: (argument: Parameters<TargetRequests[M]>[0], payload?: Buffer) => ReturnType<TargetRequests[M]>;
};

/** Frees the space that is reserved for a file but holds no data. The source's is reserved again at the end. */
function dropReservedSpace(fd: number): void {
  for (const [start, end] of unwrittenRanges(fd)) {
    for (let hole = seek(fd, start, 'hole'); hole < end;) {
      const data = Math.min(end, seek(fd, hole, 'data'));
      if (data > hole) fallocate(fd, 'punch', hole, data);
      hole = data < end ? seek(fd, data, 'hole') : end;
    }
  }
}

/** Carries out requests on the new volume, in the thread that calls it. Nothing stays open between two requests. */
export function localTarget(
  data: ThreadData,
): <M extends Method>(request: Request<M>, payload?: Buffer) => ReturnType<TargetRequests[M]> {
  const { config, lastWrite } = data;
  const { isBlock, paths } = config;
  const mayLoseXattrs = config.accepts.attributes;
  const root = atPath('', () => fs.openSync(paths.target, isBlock ? 'r+' : 'r'));
  const tables = new DigestTables(paths.scratch);
  const digester = new Digester(data.digestKey, config.blockBytes);
  const sessions = new Sessions(data);

  function changing<T>(work: (tree: TargetTree) => T): T {
    try {
      using tree = new TargetTree(root, tables);
      return work(tree);
    } finally {
      lastWrite[0] = Date.now() + 1;
    }
  }

  function inSlice<T>({ path }: Slice, work: (context: SliceContext) => T): T {
    if (isBlock) return work({ fd: root, digester, tables });
    return changing((tree) =>
      atPath(path, () => {
        using file = tree.reopen(path, FILE, fs.constants.O_RDWR);
        return work({ fd: file.fd, digester, tables: statOf(file.fd).size >= LARGE_BYTES ? tables : undefined });
      }),
    );
  }

  const handlers: Handlers = {
    begin: () => sessions.begin(),

    describe({ dropsLostAndFound }) {
      if (isBlock) return { deviceBytes: seek(root, 0, 'end') };
      const stat = statAt(root, LOST_AND_FOUND);
      if (dropsLostAndFound && stat && isForeignLostAndFound(LOST_AND_FOUND, stat)) {
        unlink(root, LOST_AND_FOUND, true, [ERRNO.ENOTEMPTY, ERRNO.EACCES, ERRNO.EPERM]);
      }
      return { forcedOwner: changing(() => forcedOwnerOn(root)), deviceBytes: 0 };
    },

    rootOwnerAndMode: () => statOf(root),

    survey() {
      const taken = { bytes: 0, inodes: 0 };
      let newest = statOf(root).ctimeMs;
      walk(root, (stat) => {
        sessions.requireCurrent();
        const { bytes, inodes } = usageOf(stat);
        taken.bytes += bytes;
        taken.inodes += inodes;
        newest = Math.max(newest, stat.ctimeMs);
      });
      const { bsize, bavail, bfree, files, ffree } = fs.statfsSync(paths.target);
      return {
        taken,
        // Only a local filesystem takes its times from our clock.
        wasChanged: filesystemOf(paths.target) !== undefined && newest > (lastWrite[0] ?? 0),
        space: { bytes: bavail * bsize, bytesForRoot: bfree * bsize, inodes: files > 0 ? ffree : Infinity },
        scratchBytes: scratchLimit(paths.scratch),
      };
    },

    makeDirectories: (directories) =>
      changing((tree) => {
        for (const { path, names } of directories) atPath(path, () => tree.ensureDirectory(path, names));
      }),

    finishDirectories: (directories) =>
      changing((tree) =>
        directories.map(({ path, attributes }): 'same' | MoverFailure => {
          try {
            using directory = tree.reopen(path, DIRECTORY);
            setAttributes(directory, path, attributes, mayLoseXattrs);
            return 'same';
          } catch (error) {
            return failureOf(error, path);
          }
        }),
      ),

    putEntries: (request, payload) =>
      changing((tree) => putEntries({ tree, digester, mayLoseXattrs }, request, payload)),

    openLarge: ({ paths: [path = '', ...others], size }) =>
      changing((tree) =>
        atPath(path, () => {
          const own = tree.findOwn([path, ...others], FILE);
          for (const other of others) tables.forget(other);
          const keptBlocks = Math.floor(Math.min(size, own?.stat.size ?? 0) / config.blockBytes) * config.blockBytes;
          const kept = digester.positionOf(own?.stat.size === size ? size : keptBlocks);
          if (size >= LARGE_BYTES) tables.trim(path, own?.stat.version, kept);
          else tables.forget(path);

          using file = own ? tree.openToWrite(own) : tree.replace(path, FILE, createFile);
          tree.linkAll([path, ...others], file);
          // Even to the same size, which frees what is reserved past the end.
          fs.ftruncateSync(file.fd, size);
          if (size >= LARGE_BYTES) tables.setVersion(path, withoutCtime(statOf(file.fd).version));
          if (!own) return new Map();
          dropReservedSpace(file.fd);
          return mapSlices(file.fd, size);
        }),
      ),

    compareSlice: (slice) => inSlice(slice, (context) => compareSlice(context, slice)),

    writeSlice: (slice, payload = Buffer.alloc(0)) => inSlice(slice, (context) => writeSlice(context, slice, payload)),

    finishLarge: ({ path, attributes, reserved }) =>
      changing((tree) =>
        atPath(path, () => {
          using file = tree.reopen(path, FILE, fs.constants.O_RDWR);
          if (!reserved.every((range) => fallocate(file.fd, 'reserve', ...range)) && !mayLoseXattrs) {
            throw new CopyError('attributes', `${shownPath(path)} has preallocated space.`);
          }
          setAttributes(file, path, attributes, mayLoseXattrs);
          const { size, version } = statOf(file.fd);
          if (size >= LARGE_BYTES) tables.setVersion(path, version);
        }),
      ),

    forgetDigests: () => tables.forgetAll(),

    flush: () => (isBlock ? fs.fsyncSync(root) : syncFilesystem(root)),
  };

  return ({ session, method, argument }, payload) => {
    const handle = (): never => (handlers[method] as (argument: unknown, payload?: Buffer) => never)(argument, payload);
    return method === 'begin' ? handle() : sessions.workFor(session, handle);
  };
}
