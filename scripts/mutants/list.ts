/** A fault put into the source on purpose, and the test that has to notice it. */
export interface Mutant {
  /** What no longer holds. A number is that of a rule in docs/safety.md. */
  breaks: string;
  file: string;
  /** Text is replaced wherever it occurs. A pattern works as in `String.replace`. */
  find: string | RegExp;
  replace: string;
  /** A test file, and part of a title in it. */
  caughtBy: [file: string, title: string];
}

export const MUTANTS: Record<string, Mutant> = {
  'no-retain': {
    breaks: '1. A volume that a replica ran on is bound or Retain',
    file: 'src/planning/preflight/rehearsal/swap-requests.ts',
    find: "{ annotations }, spec: { persistentVolumeReclaimPolicy: 'Retain' }",
    replace: '{ annotations }',
    caughtBy: ['test/e2e/recovery.test.ts', 'SIGTERM'],
  },
  'writable-source': {
    breaks: '1. No mover writes to such a volume',
    file: 'src/mover/spec/pod.ts',
    find: 'PATHS.source, { readOnly: true }',
    replace: 'PATHS.source',
    caughtBy: ['test/e2e/production.test.ts', 'rollback drops a preparation'],
  },
  'any-pod-is-held': {
    breaks: '2. A copy counts for one held pod only',
    file: 'src/journal/hold-state.ts',
    find: "if (pod.metadata.uid !== holdId) return 'gone';",
    replace: "if (pod.metadata.uid !== holdId) return 'stopped';",
    caughtBy: ['test/e2e/faults.test.ts', 'the hold is stripped after the final pass'],
  },
  'deployment-not-blocked': {
    breaks: "2. A Deployment's new pod never starts on the old PV after the final pass",
    file: 'src/mover/spec/steering-pod.ts',
    find: "{ effect: 'block', node,",
    replace: "{ effect: 'attract', node,",
    caughtBy: ['test/e2e/kinds.test.ts', 'starts no pod on the old volume'],
  },
  'peers-ignored': {
    breaks: '3. No Ready replica stops while another is unready',
    file: 'src/engine/replica/steps/peers.ts',
    find: 'if (unready.length === 0) return',
    replace: 'if (unready.length >= 0) return',
    caughtBy: ['test/e2e/faults.test.ts', 'no further replica stops'],
  },
  'other-turn-ignored': {
    breaks: '3. Two runs on one database never stop two members',
    file: 'src/engine/replica/steps/group.ts',
    find: 'if (!first) return;',
    replace: 'if (!first || others.length > 0) return;',
    caughtBy: ['test/e2e/groups.test.ts', 'about to stop two members at the same moment'],
  },
  'stop-not-journaled': {
    breaks: '4. Intent is journaled before the act',
    file: 'src/engine/replica/driver.ts',
    find: "UNSAVED: Phase[] = ['syncing'",
    replace: "UNSAVED: Phase[] = ['stopping', 'syncing'",
    caughtBy: ['test/e2e/recovery.test.ts', 'killed right after its eviction'],
  },
  'guards-left': {
    breaks: '5. What we change for the run is put back',
    file: 'src/engine/operation/tidy.ts',
    find: "['cordon', 'guard']",
    replace: "['cordon']",
    caughtBy: ['test/e2e/production.test.ts', 'rollback drops a preparation'],
  },
  'no-bring-back': {
    breaks: '6. Before the commit point, a failure brings the replica back',
    file: 'src/engine/replica/driver.ts',
    find: 'if (error instanceof LockLost) throw error;',
    replace: 'if (error) throw error;',
    caughtBy: ['test/e2e/recovery.test.ts', 'SIGINT'],
  },
  'unfenced-hold': {
    breaks: '7. A process that has lost the lock writes nothing',
    file: 'src/engine/replica/steps/hold.ts',
    find: ', resourceVersion: pod.metadata.resourceVersion',
    replace: '',
    caughtBy: ['test/e2e/recovery.test.ts', 'slept through a takeover'],
  },
  'late-writer-unseen': {
    breaks: '2. A snapshot counts only if no pod has written since',
    file: 'src/engine/replica/steps/unshared.ts',
    find: 'run.podListeners.add(listen);',
    replace: '',
    caughtBy: ['test/e2e/snapshots.test.ts', 'nor is one that a pod wrote after'],
  },
  'free-volume-restored': {
    breaks: '2. A pod starts only on a volume that was made from its snapshot',
    file: 'src/engine/volumes/snapshot/restore.ts',
    find: '!isMadeForItsClaim(made)',
    replace: 'false',
    caughtBy: ['test/e2e/snapshots.test.ts', 'a free volume that the binder hands out'],
  },
  'contents-ignored': {
    breaks: '8. A mover writes only to a volume that was found empty',
    file: 'src/engine/volumes/copy/inspect.ts',
    find: "found.kind === 'nothing'",
    replace: "found.kind !== ''",
    caughtBy: ['test/e2e/new-volumes.test.ts', 'a new volume that holds files'],
  },
  'overlap-ignored': {
    breaks: "8. A new volume is no other volume's storage",
    file: 'src/model/storage.ts',
    find: 'ours.system === theirs.system',
    replace: "ours.system === ''",
    caughtBy: ['test/e2e/new-volumes.test.ts', 'whose new volumes are one folder'],
  },
  'foreign-volume-deleted': {
    breaks: "8. Storage that may be someone else's is never deleted",
    file: 'src/engine/volumes/staging/protect.ts',
    find: 'return wasEmpty &&',
    replace: 'return',
    caughtBy: ['test/e2e/new-volumes.test.ts', 'spares a provisioned folder'],
  },
  'survival-assumed': {
    breaks: '9. An operator that runs again is watched',
    file: 'src/engine/temporary/survival.ts',
    find: 'performance.now() - unchangedSince < seconds * 1000',
    replace: 'unchangedSince < 0',
    caughtBy: ['test/e2e/owners-unpause.test.ts', 'deletes the StatefulSet all the same'],
  },
  'checked-only-in-the-plan': {
    breaks: '12. The checks run again just before the eviction',
    file: 'src/engine/replica/steps/recheck.ts',
    find: 'if (!set || ',
    replace: "if (!set || done.has('set-up-stop') || ",
    caughtBy: ['test/e2e/comeback.test.ts', 'begins during the copy'],
  },
  'claims-unprotected': {
    breaks: '9. Meanwhile it can take no claim',
    file: 'src/engine/temporary/pause.ts',
    find: 'Object.values(paused.watched)',
    replace: '[]',
    caughtBy: ['test/e2e/owners-unpause.test.ts', 'deletes the StatefulSet all the same'],
  },
  'tracking-ignores-counter': {
    breaks: "Write tracking is trusted only if the sectors traced equal the disk's own count",
    file: 'src/mover/agent/tracker/trace.ts',
    find: 'isSame(found, this.#before)',
    replace: 'true',
    caughtBy: ['test/kernel/tracking.test.ts', 'silently missed writes'],
  },
  'tracking-ignores-losses': {
    breaks: 'Write tracking is trusted only if no event was lost',
    file: 'src/mover/agent/tracker/trace.ts',
    find: /if \(!completion\)\s+throw [^;]*;/,
    replace: 'if (!completion) continue;',
    caughtBy: ['test/kernel/tracking.test.ts', 'has overflowed'],
  },
  'tracking-skips-the-full-read': {
    breaks: 'Write tracking is trusted only if a full read finds no change that it missed',
    file: 'src/mover/agent/source/tracking.ts',
    find: 'unmarked.length > 0',
    replace: 'false',
    caughtBy: ['test/kernel/tracking.test.ts', 'marked the wrong blocks'],
  },
  'tracking-trusts-any-stack': {
    breaks: 'Write tracking is trusted only on a stack that we know',
    file: 'src/mover/agent/tracker/disk.ts',
    find: '/^data=journal$/m.test(options)',
    replace: 'false',
    caughtBy: ['test/kernel/tracking.test.ts', 'with data=journal'],
  },
  'tracking-ignores-moves': {
    breaks: 'A block is skipped only if it is where it was',
    file: 'src/mover/agent/source/mappings.ts',
    find: 'extent[2] === shift',
    replace: 'true',
    caughtBy: ['test/kernel/tracking.test.ts', 'moves without being written'],
  },
};
