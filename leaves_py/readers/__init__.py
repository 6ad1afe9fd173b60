"""One reader per format: bytes or a live object in, a `Forest` out."""
