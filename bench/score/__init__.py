"""Scores the simulated GPU against tables that others measured on real ones."""
