"""The gradient checker. Start reading at `checker.check`.

- `function` turns the user's code into a function of float64 arrays, which `tracing` speeds up.
- `cotangents` weights its outputs at random, so that there is one number to differentiate.
- `precision` finds how coarse the arithmetic is, by moving the `points` where it is evaluated.
- `differences` measures one slope, and `comparison` judges one parameter by many of them.
- `diagnosis` names the likely mistake, and `report` holds the result.
"""
