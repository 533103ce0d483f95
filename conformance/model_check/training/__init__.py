"""Check a model's real training: its own data, loss, metrics, optimizers and step."""
