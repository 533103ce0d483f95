"""Targets, input specs, policies, errors and settings. Every other package builds on these."""
