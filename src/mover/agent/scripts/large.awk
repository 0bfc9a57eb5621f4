# Prints the lines of a work list that are the helper's if `want` is 1, and the others if it is 0.
($1 ~ /[-h]$/ && $2 + 0 >= ENVIRON["LARGE"] + 0) == want + 0
