"""What the stored values mean, decided from metadata checked against a sample of the pixels."""
