"""EMBER feature version 3 (Joyce et al., KDD 2025), quirks included: the public models were trained on them.

A file (`extract`) or a line of the data set (`jsonl`) becomes a `record`, which `vector` turns into the
numbers that `layout` names and `words` explains.
"""
