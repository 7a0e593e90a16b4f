"""The `jaxnlp qa` commands."""

from cyclopts import App

from jaxnlp.cli.qa.documents import ask, index, search
from jaxnlp.cli.qa.training import evaluate, train

app = App(name="qa", help="Find the answers to questions in documents.")
for position, command in enumerate([ask, search, index, evaluate, train]):
    app.command(command, sort_key=position)
