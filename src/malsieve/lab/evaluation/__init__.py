"""A model's figures on labelled data, as JSON, as a page and row by row."""
