# Reads the files that were busy before, how the listing has changed since the last pass, and the latest listing.
# Prints its lines for the files that have been written to in place at any time, since they may well be again.
# So may a large file that changed shortly before we came: a database writes some of them only at its checkpoints.

BEGIN {
  large = ENVIRON["LARGE"] + 0
  lately = ENVIRON["LATELY"]
}

FILENAME == ARGV[1] { busy[path_of($0)] = 1; next }

FILENAME == ARGV[2] {
  if (substr($0, 1, 1) == "-") busy[path_of($0)] = 1
  next
}

kind_of($1) == "-" && (path_of($0) in busy || ($4 + 0 >= large && ($7 " " $8) >= lately))
