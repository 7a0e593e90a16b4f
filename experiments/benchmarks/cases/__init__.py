"""What is measured. Each module's `cases(folder)` writes its inputs there, and yields its cases."""
