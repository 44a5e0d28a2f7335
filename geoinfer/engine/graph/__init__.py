"""Graph models: components, superpixels and graphs of a cube, block by block."""
