export const MOVER_NODE_VERSION = '26.15.1';

export const MOVER_IMAGE_TAG = `docker.io/library/node:${MOVER_NODE_VERSION}-slim`;

/** Fixed when the plugin is built. A release always has one. */
const DIGEST = process.env.STS_BUILD_IMAGE_DIGEST;

/** The image of every pod that the plugin creates. */
export const DEFAULT_MOVER_IMAGE = DIGEST ? `${MOVER_IMAGE_TAG}@${DIGEST}` : MOVER_IMAGE_TAG;
