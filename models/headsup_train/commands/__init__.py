"""The commands that `headsup` loads from this package."""
