# Splits a work list into the files batches/1, batches/2, ... and batches/last, and prints "NAME BYTES ENTRIES" for
# each. A hard-link group stays in one batch. Directories go into the last, and so does all of a short list.
# A batch that has a file with holes is marked by NAME.sparse, since looking for holes slows rsync down.

# rsync takes a line that starts with # or ; for a comment, so none may. "./" also brings the root along.
function spelt(path) { return ENVIRON["ROOT"] == "copied" ? path : substr(path, 2) }

function mark_sparse(name) {
  printf "" > ("batches/" name ".sparse")
  close("batches/" name ".sparse")
}

function close_batch() {
  if (!entries) return
  close("batches/" number)
  printf "%d %.0f %d\n", number++, bytes, entries
  bytes = entries = 0
}

function add(paths, size, count, sparse) {
  if (sparse) mark_sparse(number)
  print paths > ("batches/" number)
  bytes += size
  entries += count
  if (bytes + entries * file_weight >= limit) close_batch()
}

BEGIN {
  number = 1
  file_weight = ENVIRON["FILE_WEIGHT"]
  limit = ENVIRON["WEIGHT"] / ENVIRON["STREAMS"]
  if (limit > 268435456) limit = 268435456
  if (limit < 16777216) limit = 16777216
  short = ENVIRON["WEIGHT"] + 0 <= limit
  printf "" > "batches/last"
}

{
  path = path_of($0)
  holes = $1 == "h" || $1 == "~h"
}

short || $1 == "d" {
  if (path != ".") print spelt(path) > "batches/last"
  if (holes) mark_sparse("last")
  last_bytes += $2
  last_entries++
  next
}

$3 == "-" {
  add(spelt(path), $2, 1, holes)
  next
}

{
  names[$3] = (count[$3]++ ? names[$3] "\n" : "") spelt(path)
  sizes[$3] += $2
  holey[$3] = holes
}

END {
  for (group in names) add(names[group], sizes[group], count[group], holey[group])
  close_batch()
  printf "last %.0f %d\n", last_bytes, last_entries
}
