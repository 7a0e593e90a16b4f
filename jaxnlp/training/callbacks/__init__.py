"""Ways to watch and steer a run without changing the loop."""
