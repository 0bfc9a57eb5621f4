// The scripts reach a mover as annotations, which the downward API turns into files: nothing in them is interpolated.
import helperProgram from '../agent/blocks/main.ts?bundle';
import baseScript from '../agent/scripts/base.sh?raw';
import batchesProgram from '../agent/scripts/batches.awk?raw';
import blockScript from '../agent/scripts/block.sh?raw';
import busyProgram from '../agent/scripts/busy.awk?raw';
import cleanProgram from '../agent/scripts/clean.awk?raw';
import deviceScript from '../agent/scripts/device.sh?raw';
import differenceProgram from '../agent/scripts/difference.awk?raw';
import entryProgram from '../agent/scripts/entry.awk?raw';
import escapeProgram from '../agent/scripts/escape.awk?raw';
import growthProgram from '../agent/scripts/growth.awk?raw';
import helperScript from '../agent/scripts/helper.sh?raw';
import inspectorScript from '../agent/scripts/inspector.sh?raw';
import largeProgram from '../agent/scripts/large.awk?raw';
import lifecycleScript from '../agent/scripts/lifecycle.sh?raw';
import linkScript from '../agent/scripts/link.sh?raw';
import listingScript from '../agent/scripts/listing.sh?raw';
import ownersProgram from '../agent/scripts/owners.awk?raw';
import passScript from '../agent/scripts/pass.sh?raw';
import planProgram from '../agent/scripts/plan.awk?raw';
import probeScript from '../agent/scripts/probe.sh?raw';
import progressScript from '../agent/scripts/progress.sh?raw';
import ratesScript from '../agent/scripts/rates.sh?raw';
import receiverScript from '../agent/scripts/receiver.sh?raw';
import reconcileProgram from '../agent/scripts/reconcile.awk?raw';
import roomScript from '../agent/scripts/room.sh?raw';
import sharesProgram from '../agent/scripts/shares.awk?raw';
import sourceScript from '../agent/scripts/source.sh?raw';
import targetScript from '../agent/scripts/target.sh?raw';
import transferScript from '../agent/scripts/transfer.sh?raw';
import unverifiedProgram from '../agent/scripts/unverified.awk?raw';
import usageProgram from '../agent/scripts/usage.awk?raw';
import wiperScript from '../agent/scripts/wiper.sh?raw';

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
