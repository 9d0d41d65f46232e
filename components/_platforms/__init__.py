"""One folder for each platform, with its rendering, operators, limits and checks."""
