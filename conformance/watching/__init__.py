"""`conformance.Watch`: follow a running `fit()`, and explain the step at which it breaks."""
