# Reads rsync's itemised comparison on stdin, then the work list. Prints, as a work list, each entry that was not
# itemised as equal, with the rest of its hard-link group and, first, the directories above it.
# A file that differs in size or time too gets a "~" in front: it is still being written.

# rsync writes awkward bytes as \#ooo.
function path_from(name,    path, at, code) {
  for (path = ""; (at = index(name, "\\#")); ) {
    code = substr(name, at + 2, 3)
    path = path escape(substr(name, 1, at - 1))
    if (code ~ /^[0-7][0-7][0-7]$/) {
      code = substr(code, 1, 1) * 64 + substr(code, 2, 1) * 8 + substr(code, 3, 1)
      path = path (code == 10 ? "\\0012" : escape(sprintf("%c", code)))
      name = substr(name, at + 5)
    } else {
      path = path "\\0134"
      name = substr(name, at + 1)
    }
  }
  return path == "" && name == "." ? "." : "./" path escape(name)
}

FILENAME != ARGV[2] {
  end = index($0, "//")
  if (!end) next
  path = path_from(substr($0, 13, end - 13))
  # "=>" names a link that has yet to be made.
  if (index(".h", substr($0, 1, 1)) && substr($0, 3, 9) == "         " && substr($0, end + 2, 4) != " => ") equal[path] = 1
  else {
    differs[path] = 1
    if (substr($0, 2, 1) == "f" && (substr($0, 4, 1) == "s" || substr($0, 5, 1) == "t")) moving[path] = 1
  }
  next
}

{
  path = path_of($0)
  bad = !(path in equal) || path in differs
  if ($3 != "-") {
    grouped[path] = $0
    if (bad) bad_group[$3] = 1
  } else if (bad) left[path] = (path in moving && substr($0, 1, 1) != "~" ? "~" : "") $0
  else if ($1 == "d") directory[path] = $0
}

END {
  for (path in grouped) {
    split(grouped[path], field, " ")
    if (field[3] in bad_group) left[path] = grouped[path]
  }
  for (path in left) {
    while ((path = parent_of(path)) != "") {
      if (path in directory) print directory[path]
      delete directory[path]
    }
  }
  for (path in left) print left[path]
}
