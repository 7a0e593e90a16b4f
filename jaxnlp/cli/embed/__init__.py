"""`jaxnlp embed ...`"""

from cyclopts import App

from jaxnlp.cli.embed.training import train
from jaxnlp.cli.embed.using import (
    analogy,
    evaluate,
    export,
    neighbors,
    odd_one_out,
    plot,
    similarity,
    text_vectors,
)

app = App(
    name="embed",
    help="Train word vectors, and use them.\n\n"
    "MODEL is a saved folder, or a word2vec, GloVe or fastText (.bin or .vec) file.",
)
app.command(train, sort_key=0)
app.command(neighbors, sort_key=1)
app.command(analogy, sort_key=2)
app.command(similarity, sort_key=3)
app.command(odd_one_out, sort_key=4)
app.command(text_vectors, sort_key=5)
app.command(evaluate, sort_key=6)
app.command(plot, sort_key=7)
app.command(export, sort_key=8)
