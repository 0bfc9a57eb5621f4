const MAX_LISTED = 8;

export function listOf(names: string[]): string {
  const rest = names.length - MAX_LISTED;
  return rest > 1 ? `${names.slice(0, MAX_LISTED).join(', ')} and ${rest} more` : names.join(', ');
}

export const count = (amount: number, noun: string): string => `${amount} ${noun}${amount === 1 ? '' : 's'}`;

export const KRUISE_UNSUPPORTED = "OpenKruise's StatefulSet (apps.kruise.io), which isn't supported";
