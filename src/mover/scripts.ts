// The scripts reach a mover as annotations, which the downward API turns into files: nothing in them is interpolated.
import helperProgram from './blocks/main.ts?bundle';
import baseScript from './scripts/base.sh?raw';
import batchesProgram from './scripts/batches.awk?raw';
import blockScript from './scripts/block.sh?raw';
import busyProgram from './scripts/busy.awk?raw';
import cleanProgram from './scripts/clean.awk?raw';
import deviceScript from './scripts/device.sh?raw';
import differenceProgram from './scripts/difference.awk?raw';
import entryProgram from './scripts/entry.awk?raw';
import escapeProgram from './scripts/escape.awk?raw';
import growthProgram from './scripts/growth.awk?raw';
import helperScript from './scripts/helper.sh?raw';
import inspectorScript from './scripts/inspector.sh?raw';
import largeProgram from './scripts/large.awk?raw';
import lifecycleScript from './scripts/lifecycle.sh?raw';
import linkScript from './scripts/link.sh?raw';
import listingScript from './scripts/listing.sh?raw';
import ownersProgram from './scripts/owners.awk?raw';
import passScript from './scripts/pass.sh?raw';
import planProgram from './scripts/plan.awk?raw';
import probeScript from './scripts/probe.sh?raw';
import progressScript from './scripts/progress.sh?raw';
import ratesScript from './scripts/rates.sh?raw';
import receiverScript from './scripts/receiver.sh?raw';
import reconcileProgram from './scripts/reconcile.awk?raw';
import roomScript from './scripts/room.sh?raw';
import sharesProgram from './scripts/shares.awk?raw';
import sourceScript from './scripts/source.sh?raw';
import targetScript from './scripts/target.sh?raw';
import transferScript from './scripts/transfer.sh?raw';
import unverifiedProgram from './scripts/unverified.awk?raw';
import usageProgram from './scripts/usage.awk?raw';
import wiperScript from './scripts/wiper.sh?raw';

const TEXTS: Record<string, string> = {
  'base.sh': baseScript,
  'batches.awk': batchesProgram,
  'block.sh': blockScript,
  'busy.awk': busyProgram,
  'clean.awk': cleanProgram,
  'device.sh': deviceScript,
  'difference.awk': differenceProgram,
  'entry.awk': entryProgram,
  'escape.awk': escapeProgram,
  'growth.awk': growthProgram,
  'helper.sh': helperScript,
  'inspector.sh': inspectorScript,
  'large.awk': largeProgram,
  'lifecycle.sh': lifecycleScript,
  'link.sh': linkScript,
  'listing.sh': listingScript,
  'owners.awk': ownersProgram,
  'pass.sh': passScript,
  'plan.awk': planProgram,
  'probe.sh': probeScript,
  'progress.sh': progressScript,
  'rates.sh': ratesScript,
  'receiver.sh': receiverScript,
  'reconcile.awk': reconcileProgram,
  'room.sh': roomScript,
  'shares.awk': sharesProgram,
  'source.sh': sourceScript,
  'target.sh': targetScript,
  'transfer.sh': transferScript,
  'unverified.awk': unverifiedProgram,
  'usage.awk': usageProgram,
  'wiper.sh': wiperScript,
};

const withoutComments = (text: string): string => text.replace(/^ *(#.*)?\n/gm, '');

/** By file name. */
export const SCRIPT_FILES: Record<string, string> = {
  ...Object.fromEntries(Object.entries(TEXTS).map(([name, text]) => [name, withoutComments(text)])),
  'helper.cjs': helperProgram,
};
