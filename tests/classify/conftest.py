import pytest

from jaxnlp import classify
from tests.samples import topic_texts


@pytest.fixture(scope="session", params=list(classify.architectures.ARCHITECTURES))
def model(request):
    return classify.train(*topic_texts(), model=request.param)
