"""Numbered models whose every file says its number. Run as a script, it saves them for ever."""

import os
import sys
from itertools import count

import numpy as np

from jaxnlp.files.stored.model_folder import load_model, save_model


def file_names(number):
    some = ["odd.txt"] if number % 2 else ["even.txt", "part/even.json"]
    return ["config.json", "model.safetensors", *some]


def save(folder, number):
    files = dict.fromkeys(file_names(number), b"%d" % number)
    files["model.safetensors"] = {"weights": np.full(1000, number)}
    save_model(folder, "toy", {"number": number}, files)


def load(folder):
    """Returns the model's number, on which all its files must agree."""
    with load_model(folder, "toy") as stored:
        number = stored.settings["number"]
        found = {stored.json(name) for name in file_names(number) if name != "model.safetensors"}
        found |= set(stored.tensors("model.safetensors", verify=False)["weights"].tolist())
    assert found == {number}
    return number


if __name__ == "__main__":
    for number in count(1000 * os.getpid()):
        save(sys.argv[1], number)
