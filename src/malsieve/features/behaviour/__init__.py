"""What a sandbox report shows, as tokens and as rules."""
