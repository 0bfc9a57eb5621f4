import fs from 'node:fs';
import type { AgentConfig } from '../../spec/agent-config.ts';
import type { MoverFailure } from '../../spec/report.ts';
import { atPath, CopyError, shownPath } from '../failure.ts';
import { remoteTarget } from '../link/client.ts';
import type { Attributes, Fingerprint, Method, Request, TargetLink, TargetRequests } from '../messages.ts';
import { Digester } from '../system/digests.ts';
import { hasXattrsOnExt4, SLICE_BYTES } from '../system/extents.ts';
import { allocate } from '../system/ffi.ts';
import { getXattr, listXattrs, type OpenFile } from '../system/libc.ts';
import { filesystemOf, statOf, type Filesystem, type Stat } from '../system/stat.ts';
import type { Tree } from '../system/tree.ts';
import { localTarget } from '../target/target.ts';
import type { ThreadData } from '../threads.ts';
import { isCopied, NFS4_ACL, saysMoreThanMode } from '../xattr-names.ts';

/** What every task of one pass is told. */
export interface PassState {
  session: number;
  isWarm: boolean;
  keepsOwners: boolean;
}

/** An entry as it was listed, with all its hard links. */
export interface Item {
  paths: string[];
  type: number;
  version: string;
}

/**
 * - A fingerprint: the new volume has the version that was listed.
 * - `changed`: the source has changed since it was listed.
 * - `by-blocks`: it has holes or preallocated space, or has grown, and must be copied as a large file.
 */
export type Verdict = Fingerprint | 'changed' | 'by-blocks' | MoverFailure;

export interface Traffic {
  read: number;
  written: number;
}

/** What one of a source's threads needs to read the old volume, and to reach the new one. */
export class ThreadContext {
  state: PassState = { session: 0, isWarm: false, keepsOwners: true };
  readonly config: AgentConfig;
  readonly digester: Digester;
  readonly buffer = allocate(SLICE_BYTES).bytes;
  readonly #link: TargetLink;
  #source?: { fd: number; filesystem?: Filesystem };

  constructor(data: ThreadData) {
    this.config = data.config;
    this.digester = new Digester(data.digestKey, data.config.blockBytes);
    this.#link = data.config.receiver ? remoteTarget(data) : localTarget(data);
  }

  /** A probe has no old volume, so it is opened on first use. */
  get source(): { fd: number; filesystem?: Filesystem } {
    const { source } = this.config.paths;
    return (this.#source ??= { fd: fs.openSync(source, 'r'), filesystem: filesystemOf(source) });
  }

  async ask<M extends Method>(
    method: M,
    argument: Request<M>['argument'],
    payload?: Buffer,
  ): Promise<ReturnType<TargetRequests[M]>> {
    return this.#link({ session: this.state.session, method, argument }, payload);
  }

  attributesOf(file: OpenFile, path: string, stat: Stat): Attributes {
    const names = listXattrs(file);
    // Only CAP_SYS_ADMIN can list or read trusted.* attributes.
    const mayHideSome = names.length === 0 && this.source.filesystem === 'ext4' && !file.isPathOnly;
    if (mayHideSome && !this.config.accepts.attributes && hasXattrsOnExt4(file.fd)) {
      throw new CopyError(
        'attributes',
        `${shownPath(path)} has trusted.* extended attributes, which a mover can't read.`,
      );
    }
    const { mode, uid, gid, mtime } = stat;
    const attributes: Attributes = { mode, owner: this.state.keepsOwners ? [uid, gid] : undefined, mtime, xattrs: [] };
    for (const name of names.filter(isCopied)) {
      const value = getXattr(file.fd, name);
      if (name === NFS4_ACL && !saysMoreThanMode(value ?? '')) attributes.plainAcl = value;
      else if (value !== undefined) attributes.xattrs.push([name, value]);
    }
    return attributes;
  }
}

/** Reads an entry through one descriptor. Undefined if its path no longer has an entry of that type. */
export const readEntry = <T>(
  tree: Tree,
  path: string,
  type: number,
  read: (file: OpenFile, stat: Stat) => T,
): T | undefined =>
  atPath(path, () => {
    using file = tree.open(path, type);
    const stat = file && statOf(file.fd);
    return file && stat?.type === type ? read(file, stat) : undefined;
  });
