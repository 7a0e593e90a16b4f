"""The `jaxnlp qa` commands."""

from cyclopts import App

from jaxnlp.cli.qa.documents import ask, index, search
from jaxnlp.cli.qa.training import evaluate, train

app = App(name="qa", help="Find the answers to questions in documents.")
app.command(ask, sort_key=0)
app.command(search, sort_key=1)
app.command(index, sort_key=2)
app.command(evaluate, sort_key=3)
app.command(train, sort_key=4)
