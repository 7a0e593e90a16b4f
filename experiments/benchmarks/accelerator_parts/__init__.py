"""The checks and timings of accelerator.py."""
