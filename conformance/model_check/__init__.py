"""Check a trained model: as a whole, then layer by layer, and find the layers to keep float32."""
