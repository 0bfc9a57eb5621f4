# Prints "BYTES ENTRIES LARGE_BYTES" for a work list or a listing. The last is the helper's share of the first.
# With `union`, a path counts once. With three `keys`, the figures are printed as a report has them.
BEGIN { least = ENVIRON["LARGE"] + 0 }
union && seen[path_of($0)]++ { next }
{
  entries++
  size = substr($1, 1, 2) != "//" ? $2 + 0 : kind_of($1) == "-" ? $4 + 0 : 0
  bytes += size
  if (size >= least) large += size
}
END {
  split(keys, key, " ")
  printf "%s%.0f %s%.0f %s%.0f\n", key[1], bytes, key[2], entries, key[3], large
}
