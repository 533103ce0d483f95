"""`conformance fix`: find edits that mend a run's failures, prove them, and write the patch."""
