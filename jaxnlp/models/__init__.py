"""Models as pure functions over pytrees. Each module has `init`, `apply` and its losses."""
