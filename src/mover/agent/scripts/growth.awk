# Reads the listing of what is behind, then the target's. Prints how many bytes of large files have no place there yet.
FILENAME == ARGV[1] {
  if (kind_of($1) == "-" && $4 + 0 >= ENVIRON["LARGE"] + 0) lacking[path_of($0)] = $4
  next
}
(path = path_of($0)) in lacking { lacking[path] -= $4 }
END {
  for (path in lacking) if (lacking[path] > 0) bytes += lacking[path]
  printf "%.0f\n", bytes
}
