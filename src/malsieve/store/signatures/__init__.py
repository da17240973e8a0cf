"""Hash lists and YARA rules: finding them, keeping them, and compiling them once."""
