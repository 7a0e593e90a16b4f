"""`jaxnlp gradcheck`"""

import dataclasses

from jaxnlp.cli.output import Json, show, show_json
from jaxnlp.errors import require_choice, require_count


def gradcheck(*models: str, seed: int = 0, json: Json = False) -> int:
    """Check the hand-written gradients against jax.grad and finite differences.

    The exit status is 1 if any check does not pass.

    Args:
        models: Any of logistic, mlp, embedding, span-head and encoder-layer; all by default.
        seed: For the parameters and the inputs.
    """
    import numpy as np

    from jaxnlp.gradients.cases import CASES

    require_count("--seed", seed, minimum=0)
    for model in models:
        require_choice("the model", model, CASES)
    results = []
    for model in models or CASES:
        for case in CASES[model](np.random.default_rng(seed)):
            report = case.check(seed)
            results.append(
                {"model": model, "case": case.title, "ok": report.ok, **dataclasses.asdict(report)}
            )
            if not json:
                show(f"{model}: {case.title}\n{report}\n")
    is_ok = all(result["ok"] for result in results)
    if json:
        show_json({"ok": is_ok, "checks": results})
    return int(not is_ok)
