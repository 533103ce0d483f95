"""One module for each output format. Imports no framework."""
