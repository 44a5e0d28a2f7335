"""Many scenes in one run: finding them, remembering what was done, and doing the rest."""
