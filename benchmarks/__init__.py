"""The speed bars, each a ratio of two measurements from one run. See docs/speed.md."""
