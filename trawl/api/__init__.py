"""What `import trawl` offers. Users import it from there."""
