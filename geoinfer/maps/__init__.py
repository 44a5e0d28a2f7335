"""From class tiles to the files of a map."""
