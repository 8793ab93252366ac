"""What a cluster set says about the images."""
