"""The constants of the default training recipe, each with its reason.

They were chosen on validation parts of six sets' training files, whole and at 8 examples a label.
`experiments/benchmarks/classifier_quality.py` measures the result.
"""

from typing import NamedTuple

# A checkpoint names the recipe that made it. Change this with anything that changes a run's steps.
VERSION = "version 3, with n-grams weighted by their labels, and two epochs of a large set"

# Features. The lengths are mean numbers of characters.
SHORT_TEXT = 400  # up to here, punctuation and character 3-grams repay their cost
LONG_TEXT = 1500  # up to here, word pairs do
MOST_TIMES_MEDIAN = 20  # what one text can add to that mean, so that an outlier decides nothing
UNSPACED_SHARE = 0.05  # with more of a script such as Chinese, pairs stay: they are its words
MOST_FEATURES = 1 << 18  # more add memory, and little accuracy
MOST_WEIGHTS = 1 << 27  # 512 MB in the table, which lowers that limit from 512 labels on
MOST_VECTORS_ADDED = 200_000  # the commonest words of pretrained vectors; the rest seldom occur
# A text past both limits would crowd the others out of the vocabulary and pad every batch.
HUGE_TEXT, HUGE_TIMES_MEDIAN = 100_000, 200

# Sentence vectors.
NGRAM_LENGTH, VECTOR_LENGTH = 0.45, 0.5  # of a row's two parts; longer n-grams would learn by rote
# Beside a tuned encoder, n-grams add little until they recur. With so many examples for each label
# they get half their length.
EXAMPLES_FOR_HALF_LENGTH = 8
FEWEST_EPOCHS_WITH_VECTORS = 6  # they cost little beside the encoding, and dense features need them
FEW_EXAMPLES, GOOD_SCORE = 50, 0.9  # with fewer for each label and a lower score, advise an encoder
MOST_UNTUNED_SHARE = 0.15  # if more texts are held out, the encoder is tuned again, on them all

# Steps. Stopping after a few epochs does the work of a weight penalty.
BATCH_SIZE = 192  # larger batches are hardly faster, and learn less in an epoch
SMALLEST_BATCH, FEWEST_BATCHES = 8, 16  # a small set gets smaller batches...
FEWEST_EPOCHS, FEWEST_STEPS = 3, 100  # ...and more epochs, so that it has enough steps
# From so many examples on, logistic regression gains nothing from a third epoch. The other
# models need it for their probabilities, which are fitted an epoch before the end.
HUGE_SET, HUGE_SET_EPOCHS = 200_000, 2
STEPS_PER_DISPATCH = 16  # hides Python's cost, while the batches still fit in the cache
SETTLING_SHARE = 1 / 4  # at the end the rate falls to zero, or the last batches would decide


class Adagrad(NamedTuple):
    """The settings of `training.row_adagrad`, for a loss that is summed over the batch."""

    rate: float
    initial: float  # the accumulators' start: until they outgrow it, a row moves as under SGD
    weight_share: float = 1.0  # of the rate, for the later layers, which every example moves
    bias_share: float = 1.0


LOGISTIC = Adagrad(4.5, 0.8, bias_share=0.2)  # for a row's sum of squares, not its mean
MLP = Adagrad(0.1, 0.01, weight_share=0.2, bias_share=0.02)
SIGMOID_MLP = MLP._replace(rate=0.4)  # a sigmoid has a quarter of the other activations' slope
BAG = Adagrad(1.0, 1e-4, weight_share=0.1, bias_share=0.05)  # its inputs are small shares
PRETRAINED_SHARE = 0.05  # of the rate, so that trained words stay near those that no text has
BAG_DIM = 64  # more is slower and no more accurate
OWN_MODEL = Adagrad(0.3, 0.01)  # between those of the linear model and the MLP

# Holding out. The held-out texts join the training for its last epochs, so none is lost.
HELD_OUT_SHARE, ENOUGH_HELD_OUT = 1 / 3, 400  # a third, up to what the temperature needs...
LARGE_SET_SHARE, MOST_HELD_OUT = 1 / 20, 2000  # ...and more of a large set, for a steadier score
FEWEST_EARLY_EPOCHS = 2  # they join half way, but logits after one epoch say little of the last

# Calibration. The costs are in the unit of the held-out texts' summed cross-entropy.
USUAL_SCALE = 0.5  # where few texts are held out, few were trained on: the model is too sure
SCALE_PRIOR = 1.0  # times log(scale / usual) squared: a handful cannot justify an extreme scale
NOISE_COST = 4.0  # label noise is assumed only on clear evidence

# A label is rare with under a fifth of the commonest's examples. Losing most of three held-out
# examples or more, while the other labels do twice as well, is seldom chance.
RARE_SHARE, FEWEST_RARE_EXAMPLES = 1 / 5, 3
