"""Statistics of characters, which tell names and words from gibberish."""
