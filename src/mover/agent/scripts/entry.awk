# Loaded with every other program. They read two kinds of line:
#   a listing:    //MODE LINKS DEVICE:INODE SIZE BLOCKS UID:GID DATE TIME ZONE PATH    (the time is ctime)
#   a work list:  KIND SIZE GROUP PATH
# KIND is MODE's first letter, or h for a file with holes. GROUP is DEVICE:INODE if it is hard-linked, or else -.
# A path is "." or starts with "./". Its backslashes and newlines are escaped as printf's %b reads them.

function path_of(line) { return substr(line, index(line, " .") + 1) }

function parent_of(path) {
  if (path == ".") return ""
  sub("/[^/]*$", "", path)
  return path
}

function kind_of(mode) { return substr(mode, index(mode, "//") + 2, 1) }

function is_linked(mode, links) { return links > 1 && kind_of(mode) != "d" }

function escape(text,    out, at) {
  for (out = ""; (at = index(text, "\\")); text = substr(text, at + 1)) out = out substr(text, 1, at) "0134"
  return out text
}
