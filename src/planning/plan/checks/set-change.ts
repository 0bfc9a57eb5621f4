// The checks of a change to the StatefulSet's immutable fields.
import { claimIn, named } from '../../../model/cluster-state.ts';
import { pluginCommand } from '../../../model/command-line.ts';
import { expansionOf } from '../../../model/expansion.ts';
import { isTemporary } from '../../../model/marks.ts';
import type { Claim, LabelSelector, Labels, Pod, PodSpec } from '../../../model/objects.ts';
import { replacesVolume, volumesOf, type VolumePlan } from '../../../model/plan.ts';
import { claimNamesOf } from '../../../model/pods.ts';
import { bytesOf } from '../../../model/quantity.ts';
import { replicaPod } from '../../../model/replica-pod.ts';
import { claimNameOf, classOf, namedClaimsOf, ordinalsOf } from '../../../model/replicas.ts';
import { matchesSelector } from '../../../model/selectors.ts';
import {
  addedTemplates,
  containersOf,
  mountsOf,
  nameOfTemplate,
  newNameOf,
  pathOf,
  removedTemplates,
  selectorKeysOf,
  type SetChange,
} from '../../../model/set-fields.ts';
import { listOf } from '../../../model/wording.ts';
import { canTakeVolumeOf, claimRenames, isBound } from '../renames.ts';
import { defaultClassOf } from '../selection.ts';
import { labelsAfter, refersToService } from '../set-change.ts';
import { successorOf } from '../successor.ts';
import type { Check, CheckInput, Verdict } from './check.ts';
import { podsToStop } from './subject.ts';

const whenSetChanges = (id: Check['id'], judge: (subject: CheckInput, change: SetChange) => Verdict[]): Check => ({
  id,
  judge: (subject) => (subject.plan.template?.set ? judge(subject, subject.plan.template.set) : []),
});

const operatorOwned = whenSetChanges('operator-owned', ({ snapshot: { set } }) =>
  (set.metadata.ownerReferences ?? [])
    .filter(({ controller }) => controller)
    .map(({ kind, name }) => ({
      message: `${kind} ${name} owns ${set.metadata.name}, and its operator decides these fields.`,
      fix: `Make the change in ${kind} ${name}. Only sizes, classes and access modes can be changed under an operator.`,
    })),
);

const volumeMode = whenSetChanges('volume-mode', (_, { from, to, renames }) =>
  from.claimTemplates.flatMap((old) => {
    const name = newNameOf(nameOfTemplate(old), renames);
    const next = to.claimTemplates.find((each) => nameOfTemplate(each) === name);
    if (!next || next.spec?.volumeMode === old.spec?.volumeMode) return [];
    return {
      message: `The volumeMode of ${name} would change from ${old.spec?.volumeMode} to ${next.spec?.volumeMode}, and data can't be copied between a filesystem and a block device.`,
      fix: 'Add a volumeClaimTemplate with another name, and have the application move its data there.',
    };
  }),
);

/** The paths at which a pod's containers have these PVCs, each as `container path`. */
function placesOf(spec: PodSpec, claims?: string[]): string[] {
  const isMeant = (volume: string): boolean =>
    !claims ||
    claims.includes(spec.volumes?.find(({ name }) => name === volume)?.persistentVolumeClaim?.claimName ?? '');
  return containersOf(spec).flatMap((container) =>
    mountsOf(container).flatMap((mount) => (isMeant(mount.name) ? `${container.name} ${pathOf(mount)}` : [])),
  );
}

/** The kinds of volume that are new with every pod, so that another volume in their place hides no lasting files. */
const SHORT_LIVED = ['emptyDir', 'ephemeral', 'configMap', 'secret', 'projected', 'downwardAPI', 'image'];

/** Where one of these `empty` PVCs would cover a directory that the pod has on a lasting volume, if anywhere. */
function coveredPlace(pod: Pod, next: Pod, empty: string[]): { path: string; volume: string } | undefined {
  const places = placesOf(next.spec, empty);
  for (const container of containersOf(pod.spec)) {
    const innermostFirst = mountsOf(container).toSorted((a, b) => pathOf(b).length - pathOf(a).length);
    for (const place of places.filter((each) => each.startsWith(`${container.name} `))) {
      const path = place.slice(container.name.length + 1);
      const mount = innermostFirst.find((each) => `${path}/`.startsWith(`${pathOf(each)}/`));
      const volume = pod.spec.volumes?.find(({ name }) => name === mount?.name);
      const isLasting = volume && Object.keys(volume).some((key) => key !== 'name' && !SHORT_LIVED.includes(key));
      if (isLasting) return { path, volume: volume.name };
    }
  }
  return undefined;
}

const startsEmpty = whenSetChanges('starts-empty', (subject, change) => {
  const { snapshot, plan, replicas } = subject;
  const successor = successorOf(snapshot.set, plan.template);
  if (plan.undoes) {
    const missing = addedTemplates(change)
      .flatMap((template) =>
        ordinalsOf(successor).map((each) => claimNameOf(nameOfTemplate(template), plan.name, each)),
      )
      .filter((claim) => !claimIn(snapshot, claim));
    const message = `These PVCs no longer exist, so their replicas would get EMPTY volumes: ${listOf(missing)}.`;
    return missing.length > 0 ? [{ message, fix: 'Restore them from a backup first.' }] : [];
  }
  const renamed = new Map(
    claimRenames(plan, snapshot.claims, change.renames).map(({ old, to }) => [old.metadata.name, to]),
  );
  // A running pod shows what its replica has now, even if the StatefulSet was already replaced by hand.
  for (const { ordinal, name, pod = replicaPod(snapshot.set, ordinal) } of replicas) {
    const next = replicaPod(successor, ordinal);
    const has = claimNamesOf(pod).filter((claim) => claimIn(snapshot, claim));
    const lost = has.filter((claim) => !claimNamesOf(next).includes(renamed.get(claim) ?? claim));
    const gained = claimNamesOf(next).filter(
      (claim) => !claimNamesOf(pod).some((each) => (renamed.get(each) ?? each) === claim),
    );
    const reused = placesOf(pod.spec, lost).find((place) => placesOf(next.spec).includes(place));
    if (lost.length === 0 || (gained.length === 0 && !reused)) {
      const empty = gained.filter((claim) => !isBound(claimIn(snapshot, claim)));
      const covered = coveredPlace(pod, next, empty);
      if (!covered) continue;
      return [
        {
          message: `${name} would get an empty volume at ${covered.path}, which hides any files that volume ${covered.volume} has there.`,
          fix: 'Mount the new volume at another path, and have the application move its files. If it needs none of them, add --accept starts-empty.',
        },
      ];
    }
    const [old, added] = [lost, gained].map(
      ([claim]) => claim?.endsWith(`-${name}`) && claim.slice(0, -name.length - 1),
    );
    const flag = lost.length === 1 && gained.length === 1 ? `${old}=${added}` : 'OLD=NEW';
    const instead = gained.length > 0 ? listOf(gained) : `another volume at ${reused?.split(' ').slice(1).join(' ')}`;
    return [
      {
        message: `${name} would start without the data on ${listOf(lost)}, and with ${instead} instead.`,
        fix: `${old && added ? `If the volume was renamed, add --rename ${flag} to keep its data. ` : ''}To start it without that data, add --accept starts-empty.`,
      },
    ];
  }
  return [];
});

function migrationFor({ snapshot, plan }: CheckInput, { template, from, to }: VolumePlan): string {
  const resizes = from.storageClass === to.storageClass && !to.accessMode;
  const flags = [
    ...(resizes ? ['--allow-copy'] : ['--to-class', to.storageClass ?? '']),
    ...(to.accessMode ? ['--access-mode', to.accessMode] : []),
    ...(from.size === to.size ? [] : ['--size', to.size]),
    ...(bytesOf(to.size) < bytesOf(from.size) ? ['--allow-shrink'] : []),
  ];
  return pluginCommand(snapshot.address, resizes ? 'resize' : 'migrate', plan.name, '--volume', template, ...flags);
}

/** A PVC with a new name doesn't know that its filesystem has yet to grow. */
function unfinishedExpansion(
  { snapshot, plan, replicas }: CheckInput,
  old: Claim,
  ordinal: number,
): Verdict | undefined {
  const { name } = old.metadata;
  const volume = volumesOf(plan).find(({ claim }) => claim === name);
  const isWaiting = ['node', 'needs-detach'].includes(expansionOf(old).state);
  if (!volume || !(isWaiting || volume.action === 'expand')) return undefined;
  if (!replicas.find((each) => each.ordinal === ordinal)?.pod) {
    return {
      severity: 'warning',
      message: `No pod mounts PVC ${name}, so its filesystem can't grow before it is renamed, and may stay at its present size.`,
      fix: 'Scale the StatefulSet up first, or expand that PVC again once it is mounted.',
    };
  }
  if (!isWaiting) return undefined;
  const flags = ['--volume', volume.template, '--size', volume.to.size, '--allow-restart'];
  return {
    message: `PVC ${name} can't be renamed until its expansion has finished, which may take a restart.`,
    fix: `Run this first, and then apply the manifest:\n${pluginCommand(snapshot.address, 'resize', plan.name, ...flags)}`,
  };
}

const rename = whenSetChanges('rename', (subject, { from, to, renames = {} }) => {
  const { snapshot, plan } = subject;
  const [before = [], after = []] = [from, to].map(({ claimTemplates }) => claimTemplates.map(nameOfTemplate));
  const targets = Object.values(renames);
  const unclear = Object.entries(renames).find(
    ([old, next], index) =>
      after.includes(old) ||
      !after.includes(next) ||
      (before.includes(old) && before.includes(next)) ||
      targets.indexOf(next) !== index,
  );
  if (unclear) {
    const message = `${unclear[0]} can't be renamed to ${unclear[1]}.`;
    return [
      { message, fix: 'The manifest must drop the old name, and have a new name that no other volume has or gets.' },
    ];
  }
  const copied = volumesOf(plan).find((volume) => replacesVolume(volume) && Object.hasOwn(renames, volume.template));
  if (copied) {
    const message = `${copied.template} needs new PVs as well as a new name, and one run can't do both.`;
    return [{ message, fix: `Run this first, and then apply the manifest:\n${migrationFor(subject, copied)}` }];
  }
  return claimRenames(plan, snapshot.claims, renames).flatMap(({ ordinal, old, to: name }): Verdict[] => {
    const [claim, oldName] = [claimIn(snapshot, name), old.metadata.name];
    if (!isBound(old)) {
      const message = `PVC ${oldName} isn't bound to a PV, so it can't be renamed.`;
      return isBound(claim) ? [] : [{ message, fix: 'Wait until it is Bound. If it has no data, you can delete it.' }];
    }
    if (claim && !canTakeVolumeOf(old, claim)) {
      const message = `PVC ${oldName} can't be renamed, because there is already a PVC ${name}.`;
      return [{ message, fix: `Check what ${name} holds, and delete it if nothing needs it.` }];
    }
    const unfinished = plan.undoes ? undefined : unfinishedExpansion(subject, old, ordinal);
    if (unfinished && !unfinished.severity) return [unfinished];
    const sharers = snapshot.pods
      .filter((pod) => pod.metadata.namespace === plan.namespace && pod.metadata.name !== `${plan.name}-${ordinal}`)
      .filter((pod) => !isTemporary(pod) && claimNamesOf(pod).includes(oldName))
      .map(({ metadata }) => ({
        message: `Pod ${metadata.name} also mounts PVC ${oldName}, which will no longer exist.`,
        fix: `Delete that pod, and change what creates it to use ${name}.`,
      }));
    return unfinished ? [...sharers, unfinished] : sharers;
  });
});

const addedVolume = whenSetChanges('added-volume', ({ snapshot, plan }, change) => {
  const ofTemplates = addedTemplates(change).flatMap((template): Verdict[] => {
    const name = nameOfTemplate(template);
    const claims = ordinalsOf(snapshot.set).map((ordinal) => claimNameOf(name, plan.name, ordinal));
    const existing = claims.filter((claim) => claimIn(snapshot, claim));
    const message = `These PVCs exist already, and are mounted with the data that they have: ${listOf(existing)}.`;
    const reused: Verdict[] = existing.length > 0 && !plan.undoes ? [{ severity: 'warning', message, fix: '' }] : [];
    if (existing.length === claims.length) return reused;
    const className = classOf(template);
    const itsClass = className === undefined ? defaultClassOf(snapshot) : named(snapshot.classes, className);
    if (!itsClass) {
      const lack = className ? `there is no StorageClass ${className}` : 'it has no StorageClass';
      const fix = 'Correct its storageClassName, or create its PVCs yourself.';
      return [{ message: `The new volumeClaimTemplate ${name} would get no volumes, since ${lack}.`, fix }];
    }
    if (itsClass.volumeBindingMode === 'WaitForFirstConsumer') return reused;
    return [
      {
        message: `StorageClass ${itsClass.metadata.name} has volumeBindingMode: Immediate, so a PV for ${name} may be created where its pod can't run.`,
        fix: 'Use a StorageClass with volumeBindingMode: WaitForFirstConsumer, unless every node can mount its PVs.',
      },
    ];
  });
  const known = namedClaimsOf(snapshot.set).map(({ claimName }) => claimName);
  const missing = namedClaimsOf(successorOf(snapshot.set, plan.template))
    .filter(({ claimName }) => !known.includes(claimName) && !claimIn(snapshot, claimName))
    .map(({ claimName }) => ({
      message: `The pods would mount PVC ${claimName}, which doesn't exist.`,
      fix: 'Create it first.',
    }));
  return [...ofTemplates, ...missing];
});

const removedVolume = whenSetChanges('removed-volume', (_, change) =>
  removedTemplates(change).map((template) => ({
    severity: 'info',
    message: `The PVCs of ${nameOfTemplate(template)} are kept, with their data, until you run cleanup.`,
    fix: '',
  })),
);

const selector = whenSetChanges('selector', (subject, change) => {
  const { snapshot, replicas, plan } = subject;
  if (selectorKeysOf(change).length === 0 || plan.undoes) return [];
  const restarted = plan.template?.when === 'first' ? podsToStop(subject) : [];
  const labelsOf = (pod: Pod): Labels => {
    const labels = labelsAfter(pod, change);
    const dropped = restarted.includes(pod)
      ? selectorKeysOf(change).filter((key) => !(key in change.to.podLabels))
      : [];
    return Object.fromEntries(Object.entries(labels).filter(([key]) => !dropped.includes(key)));
  };
  const losesPods = (each: LabelSelector | undefined): boolean =>
    replicas.some(
      ({ pod }) => pod && matchesSelector(each, pod.metadata.labels) && !matchesSelector(each, labelsOf(pod)),
    );
  const affected = [
    ...snapshot.services
      .filter(({ spec }) => spec?.selector && losesPods({ matchLabels: spec.selector }))
      .map(({ metadata }) => `Service ${metadata.name}`),
    ...snapshot.budgets
      .filter(({ spec }) => losesPods(spec?.selector))
      .map(({ metadata }) => `PodDisruptionBudget ${metadata.name}`),
  ];
  if (affected.length === 0) return [];
  return [
    {
      message: `${listOf(affected)} would no longer select the pods, once they have their new labels.`,
      fix: 'First change each to select only labels that the pods have both before and after. Check your NetworkPolicies too.',
    },
  ];
});

const serviceName = whenSetChanges('service-name', (subject, { from, to }): Verdict[] => {
  const { snapshot, plan } = subject;
  if (from.serviceName === to.serviceName || plan.undoes) return [];
  const restarts = plan.template?.when === 'first' && podsToStop(subject).length > 0;
  if (refersToService(snapshot.set, from.serviceName)) {
    const refers = `The pod template has DNS names under the Service ${from.serviceName}`;
    return [
      restarts
        ? { message: `${refers}, which a pod loses when it restarts.`, fix: 'Change serviceName in a separate run.' }
        : {
            severity: 'warning',
            message: `${refers}, so no pod is restarted. A pod gets its name under ${to.serviceName} at its next restart.`,
            fix: 'Deploy the manifest soon: a pod that restarts before that has the new name and the old settings.',
          },
    ];
  }
  if (
    !restarts ||
    !named(snapshot.services, from.serviceName) ||
    !to.serviceName ||
    named(snapshot.services, to.serviceName)
  )
    return [];
  const message = `There is no Service ${to.serviceName}, so a restarted pod would have no DNS name.`;
  return [{ message, fix: 'Create that Service first.' }];
});

export const SET_CHANGE_CHECKS: Check[] = [
  operatorOwned,
  volumeMode,
  rename,
  startsEmpty,
  addedVolume,
  removedVolume,
  selector,
  serviceName,
];
