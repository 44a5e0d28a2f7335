"""How right a finished map is, and how large its classes truly are."""
