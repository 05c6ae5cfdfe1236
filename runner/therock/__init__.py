"""AMD's TheRock: its config files, its results API and its last-known-good scores."""
