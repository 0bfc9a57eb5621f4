// The scripts reach a mover as annotations, which the downward API turns into files: nothing in them is interpolated.
import baseScript from './scripts/base.sh?raw';
import batchesProgram from './scripts/batches.awk?raw';
import blockScript from './scripts/block.sh?raw';
import cleanProgram from './scripts/clean.awk?raw';
import deviceScript from './scripts/device.sh?raw';
import differenceProgram from './scripts/difference.awk?raw';
import entryProgram from './scripts/entry.awk?raw';
import escapeProgram from './scripts/escape.awk?raw';
import inspectorScript from './scripts/inspector.sh?raw';
import lifecycleScript from './scripts/lifecycle.sh?raw';
import linkScript from './scripts/link.sh?raw';
import listingScript from './scripts/listing.sh?raw';
import passScript from './scripts/pass.sh?raw';
import planProgram from './scripts/plan.awk?raw';
import probeScript from './scripts/probe.sh?raw';
import progressScript from './scripts/progress.sh?raw';
import receiverScript from './scripts/receiver.sh?raw';
import reconcileProgram from './scripts/reconcile.awk?raw';
import roomScript from './scripts/room.sh?raw';
import sourceScript from './scripts/source.sh?raw';
import targetScript from './scripts/target.sh?raw';
import totalsProgram from './scripts/totals.awk?raw';
import transferScript from './scripts/transfer.sh?raw';
import unverifiedProgram from './scripts/unverified.awk?raw';
import usageProgram from './scripts/usage.awk?raw';

const TEXTS: Record<string, string> = {
  'base.sh': baseScript,
  'batches.awk': batchesProgram,
  'block.sh': blockScript,
  'clean.awk': cleanProgram,
  'device.sh': deviceScript,
  'difference.awk': differenceProgram,
  'entry.awk': entryProgram,
  'escape.awk': escapeProgram,
  'inspector.sh': inspectorScript,
  'lifecycle.sh': lifecycleScript,
  'link.sh': linkScript,
  'listing.sh': listingScript,
  'pass.sh': passScript,
  'plan.awk': planProgram,
  'probe.sh': probeScript,
  'progress.sh': progressScript,
  'receiver.sh': receiverScript,
  'reconcile.awk': reconcileProgram,
  'room.sh': roomScript,
  'source.sh': sourceScript,
  'target.sh': targetScript,
  'totals.awk': totalsProgram,
  'transfer.sh': transferScript,
  'unverified.awk': unverifiedProgram,
  'usage.awk': usageProgram,
};

const withoutComments = (text: string): string => text.replace(/^ *(#.*)?\n/gm, '');

/** By file name. */
export const SCRIPT_FILES: Record<string, string> = Object.fromEntries(
  Object.entries(TEXTS).map(([name, text]) => [name, withoutComments(text)]),
);
