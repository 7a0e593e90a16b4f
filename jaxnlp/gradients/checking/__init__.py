"""The gradient checker. Start reading at `checker.check`.

- `function` turns the user's code into a function of float64 arrays, which `tracing` compiles.
- `cotangents` weights its outputs at random, so that there is one number to differentiate.
- `sources` evaluates that number and its gradients, and `precision` finds how exact they are.
- `differences` measures one slope, and `comparison` tests one parameter with many of them.
- `judge` gives each parameter its status, `diagnosis` names the likely mistake, and `report`
  holds the result.
- `points` moves the parameters, in steps that suit each entry's size.
"""
