"""One reader for each kind of object that serves a model."""
