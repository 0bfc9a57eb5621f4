# Prints "+line" for each line that the file `old` lacks, and "-line" for each that only it has.
# Right for any order. Listings are mostly in the same order, and then it remembers only what differs.
{
  if ($0 in gone) {
    delete gone[$0]
    next
  }
  while ((status = (getline line < old)) > 0) {
    if (line == $0) next
    if (!(line in came)) {
      gone[line] = came[$0] = 1
      next
    }
    delete came[line]
  }
  print "+" $0
}
END {
  while ((status = (getline line < old)) > 0) {
    if (line in came) delete came[line]
    else print "-" line
  }
  if (status < 0) exit 2
  for (line in gone) print "-" line
  for (line in came) print "+" line
}
