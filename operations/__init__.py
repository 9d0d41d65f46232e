"""Work on a stack from outside an update: init, check, status, smoke, bench and cache."""
