"""The compiled loops that every algorithm and entry point runs through."""
