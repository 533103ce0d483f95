"""One file for each check. `registry` finds them, and `verdicts.Judge` runs them."""
