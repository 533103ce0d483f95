"""Make targets from a package, a model or a test run."""
