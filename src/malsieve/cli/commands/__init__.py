"""One module per command, each with a Typer `app`, imported only when called."""
