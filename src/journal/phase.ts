/** How far a replica's turn has come. Each phase is journaled before its work begins. */
export const PHASES = {
  pending: 'It serves, and waits for its turn.',
  stopping: 'It is held and evicted, and shuts down.',
  syncing: 'It has stopped. The final pass is made, or a detached disk grows.',
  fencing: 'Its old claims are deleted, with their volumes safe, so that no pod can start on them.',
  rebinding: 'Its claims are made again, on the new volumes.',
  releasing: 'The hold comes off. That is the commit point.',
  starting: 'Its next pod is scheduled and becomes Ready.',
  confirming: 'It stays Ready for the settle time, and passes the gate.',
  done: 'Its turn is over.',
  withdrawing: 'The new volumes are taken away from its claims again.',
  restoring: 'Its claims go back on the old volumes, the hold comes off, and it starts.',
  skipped: 'It was scaled away, with its claims, before its turn.',
} as const;

export type Phase = keyof typeof PHASES;

const among =
  (...phases: Phase[]) =>
  (phase: Phase): boolean =>
    phases.includes(phase);

export const isAtRest = among('pending', 'done', 'skipped');

/** Whether our finalizer may be keeping the replica down. */
export const mayBeHeld = among('stopping', 'syncing', 'fencing', 'rebinding', 'releasing', 'withdrawing', 'restoring');

/** Whether the replica's PVCs may be bound to its new PVs. */
export const isFenced = among('rebinding', 'releasing', 'withdrawing');

export const isReleased = among('starting', 'confirming', 'done');
