/** How far a replica's turn has come. Each phase is journaled before its work begins. */
export const PHASES = {
  pending: 'It is running, and waits for its turn.',
  stopping: 'It is held and evicted, and shuts down.',
  syncing: 'It has stopped. The final copy is made, or its detached disk is expanded.',
  fencing: 'Its old PVCs are deleted, so that no pod can start on them. Their PVs are retained.',
  rebinding: 'Its PVCs are created again, bound to the new PVs.',
  releasing: 'The hold is removed. This is the commit point.',
  starting: 'Its next pod is scheduled and becomes Ready.',
  confirming: 'It stays Ready for the settle time, and passes the gate.',
  done: 'Its turn is over.',
  withdrawing: 'The turn is being aborted: its PVCs are unbound from the new PVs.',
  restoring: 'Its PVCs are bound to the old PVs again, the hold is removed, and it starts.',
  skipped: 'It was scaled down, and its PVCs were deleted, before its turn.',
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
