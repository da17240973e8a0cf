"""Conformal evaluation (Jordaney et al. 2017; Barbero et al. 2022): how far to believe a prediction."""
