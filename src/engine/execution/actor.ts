import { newId } from '../../journal/history.ts';
import { whoAmI } from '../../journal/holder.ts';
import type { TrailEntry } from '../../journal/trail.ts';
import type { Cluster } from '../../kube/cluster.ts';

/** One command, and who ran it. */
export type Actor = Pick<TrailEntry, 'id' | 'command' | 'by' | 'user' | 'runner'>;

const REVIEWS = '/apis/authentication.k8s.io/v1/selfsubjectreviews';

export async function newActor(cluster: Cluster, command: string): Promise<Actor> {
  const body = { apiVersion: 'authentication.k8s.io/v1', kind: 'SelfSubjectReview' };
  const review = await cluster
    .request<{ status?: { userInfo?: { username?: string } } }>('POST', REVIEWS, { body, retry: 'never' })
    .catch(() => undefined);
  return { id: newId(), command, by: whoAmI(), user: review?.status?.userInfo?.username };
}

export const whoIs = ({ by, user }: Pick<Actor, 'by' | 'user'>): string => (user ? `${user} (${by})` : by);
