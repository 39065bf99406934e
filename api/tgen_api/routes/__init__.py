"""One module for each group of routes. The map brings its own."""
