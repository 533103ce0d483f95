"""One target's builds, its float32 reference and its runs. Nothing here gives a verdict."""
