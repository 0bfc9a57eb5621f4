import * as z from 'zod/mini';

export const windowSchema = z.object({ startAt: z.optional(z.string()), deadline: z.optional(z.string()) });
