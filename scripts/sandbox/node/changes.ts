/** Lets code wait for a condition. Code that changes what the condition depends on must call `announce`. */
export class Changes {
  readonly #waiting = new Set<() => void>();

  announce(): void {
    for (const look of [...this.#waiting]) look();
  }

  /** Resolves to whether the condition became true in time. */
  until(holds: () => unknown, seconds?: number): Promise<boolean> {
    return new Promise((resolve) => {
      const finish = (outcome: boolean): void => {
        clearTimeout(timer);
        this.#waiting.delete(look);
        resolve(outcome);
      };
      const look = (): void => void (holds() && finish(true));
      const timer =
        seconds === undefined ? undefined : setTimeout(finish, Math.min(seconds * 1000, 2 ** 31 - 1), false);
      this.#waiting.add(look);
      look();
    });
  }
}
