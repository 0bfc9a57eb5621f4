# Reads the last work list, how the target's listing changed since before that work, the lines that may be clean, and
# the target's listing. Prints "+line" for those that are clean, and the rest of its output becomes "known":
#   C source line that is clean and hard-linked    K target line that is clean and hard-linked
#   S target line that isn't clean                 = BYTES FILES of all that is clean

BEGIN { checked = ENVIRON["VERDICT"] == "checked" }

FILENAME == ARGV[1] {
  if (checked) expected[path_of($0)] = 1
  else spoilt[path_of($0)] = 1
  next
}

FILENAME == ARGV[2] {
  path = path_of($0)
  if (!(path in expected) && substr($0, 1, 1) == "-") spoilt[path] = 1
  next
}

FILENAME == ARGV[3] {
  path = path_of($0)
  if (path in spoilt || path in clean) next
  clean[path] = 1
  print "+" $0
  if (kind_of($1) == "-") bytes += $4
  files++
  if (is_linked($1, $2)) print "C" $0
  next
}

!(path_of($0) in clean) { print "S" $0; next }
is_linked($1, $2) { print "K" $0 }

END { printf "= %.0f %.0f\n", bytes, files }
