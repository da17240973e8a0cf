"""Markdown tables, printed a row at a time."""


def row(*cells: object) -> None:
    print("|", " | ".join(f"{c:.4f}" if isinstance(c, float) else str(c) for c in cells), "|", flush=True)


def header(*cells: str) -> None:
    row(*cells)
    row(*["---"] * len(cells))
