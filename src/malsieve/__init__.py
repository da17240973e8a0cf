"""A layered malware scanner that explains its verdicts and admits what it could not read."""
