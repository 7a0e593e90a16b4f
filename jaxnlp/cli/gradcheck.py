"""`jaxnlp gradcheck`"""

from dataclasses import asdict

from jaxnlp.cli.output import Json, show, show_json
from jaxnlp.errors import require_count


def gradcheck(*models: str, seed: int = 0, json: Json = False) -> int:
    """Check the hand-written gradients against jax.grad and finite differences.

    The exit status is 1 if any check does not pass.

    Args:
        models: Any of logistic, mlp, bag, embedding, subwords, span-head, encoder-layer, pooling
            and pairs; all by default.
        seed: For the parameters and the inputs.
    """
    from jaxnlp.gradients.cases import check_models

    require_count("--seed", seed, minimum=0)
    results = []
    for model, title, report in check_models(*models, seed=seed):
        results.append({"model": model, "case": title, "ok": report.ok, **asdict(report)})
        if not json:
            show(f"{model}: {title}\n{report}\n")
    is_ok = all(result["ok"] for result in results)
    if json:
        show_json({"ok": is_ok, "checks": results})
    return int(not is_ok)
