# Reads "known" (see reconcile.awk), then how the source differs from "clean". Prints:
#   W entry of the work list    R path to remove from the target first    F why this user can't copy an entry
# and last "= BYTES FILES", for the whole source.

function work(kind, size, group, path) {
  listed[path] = kind == "h" ? "-" : kind
  if (path != "." || ENVIRON["ROOT"] == "copied") print "W", kind, size, group, path
}

# Whatever happens in a directory changes its time on the target, so it is copied and checked too.
function work_above(path) {
  while ((path = parent_of(path)) != "" && !(path in listed) && !(path in stale) && !(path in above)) above[path] = 1
}

function size_of(kind) { return kind == "-" ? $4 : 0 }
function work_kind(kind) { return kind == "-" && $5 * 512 < $4 + 0 ? "h" : kind }

BEGIN {
  user = ENVIRON["USER_ID"]
  groups = ENVIRON["GROUP_IDS"]
}

$1 == "=" {
  bytes = $2
  files = $3
  next
}

{
  tag = substr($1, 1, 1)
  kind = kind_of($1)
  path = path_of($0)
}

tag == "+" {
  bytes += size_of(kind)
  files++
  group = is_linked($1, $2) ? $3 : "-"
  if (group != "-") dirty_group[group] = 1
  if (path in target_inode) source_inode[path] = $3
  work(work_kind(kind), size_of(kind), group, path)
  if (user != "0" && (path != "." || ENVIRON["ROOT"] == "copied")) {
    split($6, owner, ":")
    if (owner[1] != user || !index(" " groups " ", " " owner[2] " ")) {
      print "F", path, "belongs to", $6 ", and the mover runs as user", user, "in the groups", groups "."
    } else if (substr($1, 5, 1) != "r") print "F", path, "can't be read by its owner."
  }
  next
}

tag == "-" {
  bytes -= size_of(kind)
  files--
  stale[path] = kind
  delete clean_group[path]
}
tag == "S" { stale[path] = kind }
(tag == "S" || tag == "K") && is_linked($1, $2) { target_inode[path] = $3 }
tag == "C" {
  clean_group[path] = $3
  group_kind[$3] = work_kind(kind)
  group_size[$3] = size_of(kind)
}

END {
  # rsync links only the names that it is given together.
  for (path in clean_group) {
    group = source_inode[path] = clean_group[path]
    if (group in dirty_group && !(path in listed)) work(group_kind[group], group_size[group], group, path)
  }

  # Names that share an inode on the target but not on the source: writing one in place would write the other.
  for (path in target_inode) {
    if (path in stale && !(path in listed)) continue
    inode = target_inode[path]
    origin = path in source_inode ? source_inode[path] : path
    if (inode in origin_of && origin_of[inode] != origin) parted[inode] = 1
    origin_of[inode] = origin
  }
  for (path in target_inode) if (target_inode[path] in parted && path in listed) print "R", path

  for (path in stale) {
    if (path == "." || (path in listed && listed[path] == stale[path])) continue
    print "R", path
    work_above(path)
  }
  for (path in listed) work_above(path)
  for (path in above) work("d", 0, "-", path)
  printf "= %.0f %.0f\n", bytes, files
}
