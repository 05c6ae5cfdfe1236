"""A test of all device memory for stuck, coupled, aliased and fading bits."""
