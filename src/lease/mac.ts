import { networkInterfaces } from 'node:os';
import { invalidOption, show } from '../checks.js';

// Pairs split by one kind of separator or none, or Cisco's three dotted groups.
const macForm = /^(?:[\da-f]{2}([:-]?)(?:[\da-f]{2}\1){4}[\da-f]{2}|(?:[\da-f]{4}\.){2}[\da-f]{4})$/i;

/**
 * The top 10 bits of a MAC address's last two bytes, by default of the first external interface.
 * Neighbouring addresses give the same worker ID, so a lease is safer.
 */
export function workerIdFromMac(mac: string = firstExternalMac()): number {
  if (typeof mac !== 'string' || !macForm.test(mac.trim())) {
    throw invalidOption(`${show(mac)} is not a MAC address. Write six bytes in hex, as in 'E0:3F:49:4D:01:1C'.`);
  }
  return Number.parseInt(mac.replace(/[^\da-f]/gi, '').slice(-4), 16) >> 6;
}

function firstExternalMac(): string {
  const interfaces = Object.values(networkInterfaces()).flat();
  const external = interfaces.find((found) => found && !found.internal && found.mac !== '00:00:00:00:00:00');
  if (external) return external.mac;
  throw invalidOption('This machine has no external interface with a MAC address. Pass one, or use a lease.');
}
