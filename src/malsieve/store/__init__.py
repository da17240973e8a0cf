"""What is kept on disk: models, rules, hash lists, labels and quarantine."""
