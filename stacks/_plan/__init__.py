"""Step 2 of an update: works out every component's args from the settings and the recipe."""
