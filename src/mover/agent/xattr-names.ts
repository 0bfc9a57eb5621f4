// Which extended attributes a copy keeps.

export const NFS4_ACL = 'system.nfs4_acl';

export const isAcl = (name: string): boolean => name === NFS4_ACL || name.startsWith('system.posix_acl_');

/** The node's security module sets its own labels. Other namespaces, such as `btrfs.`, configure one filesystem. */
export const isCopied = (name: string): boolean =>
  isAcl(name) || (/^(user|trusted|security)\./.test(name) && !/^security\.(selinux|SMACK64|evm$)/.test(name));

/** An NFS server or a security module may add the others to a new file, and doesn't let us remove them. */
export const isRemovable = (name: string): boolean => /^(user\.|system\.posix_acl_|security\.capability$)/.test(name);

const INHERITANCE_FLAGS = 0xf;

/** Every file on NFSv4 has an ACL. One that names nobody and isn't inherited is the server's way to show the mode. */
export function saysMoreThanMode(acl: string): boolean {
  const bytes = Buffer.from(acl, 'latin1');
  // After the count, each entry has a type, flags, a mask, and a name with its length, padded to four bytes.
  for (let at = 4; at + 16 <= bytes.length;) {
    const length = bytes.readUInt32BE(at + 12);
    const who = bytes.toString('latin1', at + 16, at + 16 + length);
    if (bytes.readUInt32BE(at + 4) & INHERITANCE_FLAGS || !['OWNER@', 'GROUP@', 'EVERYONE@'].includes(who)) return true;
    at += 16 + Math.ceil(length / 4) * 4;
  }
  return false;
}
