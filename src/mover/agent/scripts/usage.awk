# Prints "KIB INODES" that a listing's entries take, in blocks of 4 KiB. Holes take none, and a link group counts once.
is_linked($1, $2) && seen[$3]++ { next }
{
  inodes++
  bytes = $5 * 512 < $4 ? $5 * 512 : $4
  blocks += int((bytes + 4095) / 4096)
}
END { printf "%.0f %.0f\n", blocks * 4, inodes }
