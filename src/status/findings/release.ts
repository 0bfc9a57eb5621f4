import { setKey } from '../../model/marks.ts';
import { describeChanges, reversed } from '../../planning/plan/owners/change.ts';
import { describeSource, sourcesOf } from '../../planning/plan/owners/detect.ts';
import { upgradeFor, valuesAdvice } from '../../planning/plan/owners/helm/advice.ts';
import {
  changesTowards,
  isClaim,
  renderedAs,
  setOfClaim,
  type Release,
} from '../../planning/plan/owners/helm/release.ts';
import { finding } from '../catalog.ts';
import { hadTemplateChanged } from '../inventory/gather/releases.ts';
import type { Survey } from '../inventory/survey.ts';
import { existingClaimsOf, lines, type FindingRule } from './rule.ts';

/** Of the release's StatefulSets in this report, the one that gives the advice for all. */
const firstOutdated = ({ releases }: Survey, { namespace, rendered }: Release): string | undefined =>
  rendered.find(
    (each) =>
      each.live &&
      !isClaim(each.live) &&
      releases.has(setKey(namespace, each.live.metadata.name)) &&
      changesTowards(each, each.live).length > 0,
  )?.set.metadata.name;

export const releaseOutdated: FindingRule = (subject) => {
  const { namespace, name, set, survey } = subject;
  const release = survey.releases.get(setKey(namespace, name));
  if (!release || !set) return [];
  if (release === 'forbidden') {
    const message =
      "Its volumeClaimTemplate was changed. You may not read its Helm release, so it isn't known whether that has the change too.";
    const fix = "Ask for permission to list Secrets in the release's namespace.";
    return hadTemplateChanged(subject) ? [finding('release-unknown', 'info', message, fix)] : [];
  }
  const ofClaims = existingClaimsOf(subject.replicas).flatMap(
    ({ claim }) => renderedAs(release, setOfClaim(claim)) ?? [],
  );
  const { rendered, changes = [] } =
    [
      { rendered: renderedAs(release, set), live: set },
      ...ofClaims.map((each) => ({ rendered: each, live: each.live })),
    ]
      .map((each) => ({ ...each, changes: each.rendered && each.live ? changesTowards(each.rendered, each.live) : [] }))
      .find((each) => each.changes.length > 0) ?? {};
  if (!rendered) return [];
  const old = describeChanges(reversed(changes));
  const message = lines(`Helm release ${release.name} still has ${old}, so its next upgrade can fail.`);
  const advised = firstOutdated(survey, release) ?? name;
  if (advised !== name)
    return [finding('release-outdated', 'warning', message, `The advice for ${advised} covers this too.`)];
  const address = { namespace, connectionFlags: survey.connectionFlags };
  const { wanted, keys, upgrade } = valuesAdvice(upgradeFor(address, release, rendered, changes));
  // Flux would undo an upgrade made by hand.
  const flux = sourcesOf(set).find(({ tool }) => tool === 'flux');
  const put = `Put ${wanted} in ${flux ? `the values of ${describeSource(flux)}` : 'its values'}.`;
  const fix = upgrade && !flux ? [[put, ...keys, upgrade.why].join(' '), upgrade.command] : [[put, ...keys].join(' ')];
  return [finding('release-outdated', 'warning', message, ...fix)];
};
