# Reads the work list, what of it didn't verify, how the listing changed during the pass, and the first listing.
# Prints the lines of that listing which are clean, and "!path" for a file that held still and yet didn't verify.

FILENAME == ARGV[1] { worked[path_of($0)] = 1; next }
FILENAME == ARGV[2] { unverified[path_of($0)] = 1; next }
FILENAME == ARGV[3] { changed[path_of($0)] = 1; next }

{
  path = path_of($0)
  is_directory = kind_of($1) == "d"
  moved = path in changed || ($7 " " $8) >= recent
  # Between two listings that look the same, a path may have led elsewhere for a while. That takes a rename above it,
  # which changes both the directory and its parent. A directory that is merely busy changes alone.
  doubtful = 0
  if (path != "." && (is_directory || path in worked)) {
    parent = parent_of(path)
    doubtful = !(parent in renamed) || renamed[parent]
  }
  if (is_directory) {
    busy[path] = moved
    renamed[path] = doubtful || (path != "." && moved && busy[parent])
  }
  if (moved || (doubtful && path in worked)) next
  if (!(path in unverified)) print
  else if (!is_directory) print "!" path
}

BEGIN { recent = ENVIRON["RECENT"] }
