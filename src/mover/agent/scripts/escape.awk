# Joins the records of names that hold newlines, and escapes them.
substr($0, 1, 2) == "//" {
  if (NR > 1) print record
  record = escape($0)
  next
}
{ record = record "\\0012" escape($0) }
END { if (NR) print record }
