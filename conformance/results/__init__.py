"""Cells, the results file, baselines, merging and comparing. Imports no framework."""
