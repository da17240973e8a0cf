"""From folders and tables to a Dataset. `loading` is the way in."""
