"""`malsieve-clamscan`: the flags, lines and exit codes of clamscan."""
