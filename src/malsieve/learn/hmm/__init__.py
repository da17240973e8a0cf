"""Hidden Markov models over sequences of symbols, and the detectors' common parts."""
