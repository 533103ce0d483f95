"""The census: every public class of the libraries in `libraries.toml`. See docs/census.md."""
