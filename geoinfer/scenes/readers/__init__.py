"""One reader for each form in which scenes are delivered. Each yields a Delivery."""
