import { formatSize } from '../../model/quantity.ts';
import { describeTarget, hasPods, transferOf, type RenamePlan, type Transfer } from '../../model/rename.ts';
import { count } from '../../model/wording.ts';
import { field } from './fields.ts';
import { clean, hang, paragraphs } from './text.ts';

function stepsOf({ source, target, moves }: Transfer, { to }: RenamePlan, isBack: boolean): string[] {
  const claims = count(moves.length, 'PVC');
  const bind = `bind the ${count(moves.length, 'PV')} above, with no copy`;
  if (!hasPods(target)) return [`create ${describeTarget(target)}`, bind, `delete ${describeTarget(source)}`];
  const prepare = to.manifest
    ? `create ${describeTarget(target)} from the old one, with no pods, and ${claims}`
    : `scale ${describeTarget(target)} to zero, and replace ${claims}`;
  return [
    ...(isBack ? [] : [prepare]),
    ...(hasPods(source) ? [`scale ${describeTarget(source)} to zero, and stop all its pods at once`] : []),
    bind,
    `scale ${describeTarget(target)} to ${target.replicas}`,
  ];
}

/** The body of the plan of a rename, or of its rollback. No name is cut. */
export function renameLines(rename: RenamePlan, isBack: boolean, width: number): string[] {
  const transfer = transferOf(rename, isBack);
  const moves = transfer.moves.flatMap(({ source, target, volume, size }) =>
    hang('  ', clean(`${source.metadata.name} → ${target.metadata.name} (${formatSize(size)}, ${volume})`), width),
  );
  const steps = stepsOf(transfer, rename, isBack).flatMap((step, index) =>
    hang(`  ${index + 1}. `, clean(step), width),
  );
  const stays = `${describeTarget(rename.from)} stays, scaled to zero, until you run cleanup. Its PVCs stay too, in the phase Lost, so that no pod can start on an empty volume under the old name.`;
  return paragraphs(moves, steps, field('Old name', !isBack && hasPods(rename.from) ? [stays] : [], width));
}
