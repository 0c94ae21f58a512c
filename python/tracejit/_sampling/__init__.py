"""Random number generators and textures."""
