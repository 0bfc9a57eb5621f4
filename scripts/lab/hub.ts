import net from 'node:net';
import { listen } from '../sandbox/loopback.ts';

const LENGTH_BYTES = 4;

/**
 * Starts an Ethernet hub for the guests' pod network, and returns its port. QEMU prefixes each frame with its length.
 */
export function startHub(): Promise<number> {
  const guests = new Set<net.Socket>();
  const server = net.createServer({ noDelay: true }, (guest) => {
    guests.add(guest);
    guest.on('error', console.error).on('close', () => guests.delete(guest));
    let unsent = Buffer.alloc(0);
    guest.on('data', (bytes: Buffer) => {
      unsent = Buffer.concat([unsent, bytes]);
      while (unsent.length >= LENGTH_BYTES) {
        const end = LENGTH_BYTES + unsent.readUInt32BE();
        if (unsent.length < end) return;
        for (const other of guests) if (other !== guest) other.write(unsent.subarray(0, end));
        unsent = unsent.subarray(end);
      }
    });
  });
  return listen(server);
}
