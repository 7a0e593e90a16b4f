"""The gradient checker. Start reading at `checker.check`."""
