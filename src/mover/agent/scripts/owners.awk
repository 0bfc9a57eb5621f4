# Prints the first entry of a listing that would get another owner on a volume that forces one.
$6 != ENVIRON["FORCED_OWNER"] && (path_of($0) != "." || ENVIRON["ROOT"] == "copied") {
  print path_of($0), "belongs to", $6 ", and would to", ENVIRON["FORCED_OWNER"] "."
  exit
}
