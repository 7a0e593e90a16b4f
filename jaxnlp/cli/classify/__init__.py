"""`jaxnlp classify ...`"""

from cyclopts import App

from jaxnlp.cli.classify.training import audit, cross_validate, train
from jaxnlp.cli.classify.using import evaluate, explain, predict

app = App(name="classify", help="Train a text classifier, and use it.")
app.command(train, sort_key=0)
app.command(predict, sort_key=1)
app.command(evaluate, sort_key=2)
app.command(cross_validate, sort_key=3)
app.command(audit, sort_key=4)
app.command(explain, sort_key=5)
