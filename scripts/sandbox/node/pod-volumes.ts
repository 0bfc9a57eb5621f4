import fs from 'node:fs';
import path from 'node:path';
import type { Claim, Pod, Volume } from '../../../src/model/objects.ts';
import { pathOf } from '../api.ts';
import { awaitsNode, report, RESIZE_CONDITIONS, resizeStatus } from '../storage/claim-status.ts';
import { DriverError } from '../storage/driver-error.ts';
import { parametersOf, statusFormatOf } from '../storage/parameters.ts';
import { execute } from '../tools.ts';
import { ConfigError, type ContainerSpec } from './environment.ts';
import type { Kubelet } from './kubelet.ts';
import { projectedFiles, writeProjection } from './projection.ts';

export interface Mounted {
  source: string;
  readOnly: boolean;
  /** The kubelet applies no `fsGroup` to it. */
  keepsOwners?: boolean;
  disk?: { claim: string; volume: Volume };
}

/** Capabilities to drop because of a volume. A directory can't refuse `chown`, so the whole container loses it. */
export function capabilitiesRefused({ volumeMounts = [] }: ContainerSpec, volumes: Map<string, Mounted>): string[] {
  const writable = volumeMounts.filter(({ name, readOnly }) => !readOnly && !volumes.get(name)?.readOnly);
  return writable.some(({ name }) => parametersOf(volumes.get(name)?.disk?.volume).chown === 'refused')
    ? ['CHOWN']
    : [];
}

/** The kubelet leaves a volume alone that no container uses, although the controller attaches it. */
function volumesInUse({ spec }: Pod): NonNullable<Pod['spec']['volumes']> {
  const uses = [...(spec.initContainers ?? []), ...spec.containers].flatMap(
    ({ volumeMounts = [], volumeDevices = [] }) => [...volumeMounts, ...volumeDevices],
  );
  return (spec.volumes ?? []).filter(({ name }) => uses.some((use) => use.name === name));
}

/** One pod's volumes, on its node. */
export class PodVolumes {
  /** By the name that the pod gives them. */
  readonly mounted = new Map<string, Mounted>();
  readonly #kubelet: Kubelet;
  readonly #dir: string;
  readonly #podIP: string;
  readonly #projected = new Map<string, string>();

  constructor(kubelet: Kubelet, dir: string, podIP: string) {
    this.#kubelet = kubelet;
    this.#dir = dir;
    this.#podIP = podIP;
  }

  /** Waits for the disks to be attached, unless `abandoned` becomes true first. */
  async mount(pod: Pod, abandoned: () => boolean): Promise<void> {
    const { context, changes, name: node } = this.#kubelet;
    for (const { name, persistentVolumeClaim: source, emptyDir, hostPath, nfs } of volumesInUse(pod)) {
      if (hostPath ?? nfs) {
        context.disks.ensureFolder({ hostPath, nfs }, node);
        this.mounted.set(name, {
          source: context.disks.pathOf({ hostPath, nfs }, node),
          readOnly: nfs?.readOnly ?? false,
          keepsOwners: true,
        });
        continue;
      }
      if (source) {
        const disk = { claim: source.claimName, volume: await this.#volumeOf(pod, source.claimName) };
        const { spec } = disk.volume;
        this.mounted.set(name, {
          source: context.disks.pathOf(spec, node),
          readOnly: Boolean(source.readOnly) || Boolean(spec.nfs?.readOnly),
          keepsOwners: Boolean(spec.nfs ?? spec.hostPath ?? parametersOf(disk.volume).chown),
          disk,
        });
        continue;
      }
      const folder = path.join(this.#dir, 'volumes', name);
      fs.mkdirSync(folder, { recursive: true });
      fs.chmodSync(folder, 0o777);
      this.mounted.set(name, { source: folder, readOnly: !emptyDir });
    }
    const drivers = [...this.mounted.values()].flatMap(({ disk }) => disk?.volume.spec.csi ?? []);
    const attachable = drivers.map(({ driver, volumeHandle }) => `kubernetes.io/csi/${driver}^${volumeHandle}`);
    await this.#kubelet.useVolumes(pod.metadata.uid ?? '', attachable);
    await changes.until(() => abandoned() || attachable.every((volume) => this.#kubelet.hasAttached(volume)));
    if (abandoned()) return;
    for (const mounted of this.mounted.values()) {
      if (mounted.disk) await context.disks.publish(mounted.disk.volume, node, pod.metadata.uid ?? '');
      if (!mounted.readOnly && !mounted.keepsOwners) await this.#giveToGroup(pod, mounted);
    }
    await this.sync(pod, 'starting');
  }

  async unmount(pod: Pod): Promise<void> {
    this.#kubelet.context.disks.unpublish(pod.metadata.uid ?? '');
    await this.#kubelet.useVolumes(pod.metadata.uid ?? '', []);
  }

  /** What the kubelet does only when it syncs the pod: refreshes projected files, and expands filesystems. */
  async sync(pod: Pod, moment: 'starting' | 'running'): Promise<void> {
    for (const volume of pod.spec.volumes ?? []) {
      const mounted = this.mounted.get(volume.name);
      if (!mounted || mounted.disk || volume.emptyDir || volume.hostPath || volume.nfs) continue;
      const files = await projectedFiles(this.#kubelet.context.api, pod, this.#podIP, volume);
      const contents = JSON.stringify(files);
      if (this.#projected.get(volume.name) !== contents) writeProjection(mounted.source, files, this.#groupOf(pod));
      this.#projected.set(volume.name, contents);
    }
    for (const { disk, readOnly } of this.mounted.values()) {
      if (disk && !readOnly) await this.#grow(pod, disk.claim, moment);
    }
  }

  #readClaim(pod: Pod, name: string): Promise<Claim | undefined> {
    return this.#kubelet.context.api.find(pathOf('persistentvolumeclaims', pod.metadata.namespace, name));
  }

  #readVolume(claim: Claim): Promise<Volume | undefined> {
    return this.#kubelet.context.api.find(pathOf('persistentvolumes', undefined, claim.spec.volumeName));
  }

  async #volumeOf(pod: Pod, name: string): Promise<Volume> {
    const claim = await this.#readClaim(pod, name);
    const fault = (why: string): Error =>
      new ConfigError(`error processing PVC ${pod.metadata.namespace}/${name}: ${why}`);
    if (claim?.metadata.deletionTimestamp) throw fault('PVC is being deleted');
    if (claim?.status?.phase !== 'Bound') throw fault('PVC is not bound');
    const volume = await this.#readVolume(claim);
    if (!volume || volume.spec.claimRef?.uid !== claim.metadata.uid) throw fault('its PV belongs to another claim');
    return volume;
  }

  #groupOf(pod: Pod): number | undefined {
    const group = pod.spec.securityContext?.fsGroup;
    return group === undefined || this.#kubelet.context.runtime.users === 'real' ? group : 0;
  }

  async #giveToGroup(pod: Pod, { source, disk }: Mounted): Promise<void> {
    const group = this.#groupOf(pod);
    if (group === undefined || disk?.volume.spec.volumeMode === 'Block') return;
    const { gid, mode } = fs.statSync(source);
    const rootMatches = gid === group && (mode & 0o2770) === 0o2770;
    if (rootMatches && pod.spec.securityContext?.fsGroupChangePolicy === 'OnRootMismatch') return;
    await execute('chgrp', ['-hR', String(group), source]);
    await execute('chmod', ['-R', 'ug+rw', source]);
    await execute('find', [source, '-type', 'd', '-exec', 'chmod', 'ug+x,g+s', '{}', '+']);
  }

  async #grow(pod: Pod, name: string, moment: 'starting' | 'running'): Promise<void> {
    const { context } = this.#kubelet;
    let claim = await this.#readClaim(pod, name);
    const volume = claim && awaitsNode(claim) && (await this.#readVolume(claim));
    if (!claim || !volume) return;
    const isNew = statusFormatOf(volume, context.kubernetes) === 'new';
    if (isNew) claim = await report(context, claim, { fields: resizeStatus('NodeResizeInProgress') });
    if (moment === 'running' && parametersOf(volume).expansion === 'restart') {
      const { message } = new DriverError('FailedPrecondition', 'the filesystem can not grow while it is mounted');
      const set = {
        NodeResizeError: `failed to expand pvc with Expander.NodeExpand failed to expand the volume : ${message}`,
      };
      if (isNew) await report(context, claim, { set });
      return;
    }
    await context.disks.grow(volume);
    const fields = { capacity: volume.spec.capacity, allocatedResourceStatuses: null };
    await report(context, claim, { clear: RESIZE_CONDITIONS, fields });
    const message = `MountVolume.NodeExpandVolume succeeded for volume "${volume.metadata.name}" ${this.#kubelet.name}`;
    context.event('PersistentVolumeClaim', claim, 'Normal', 'FileSystemResizeSuccessful', message);
  }
}
