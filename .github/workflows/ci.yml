name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: |
            3.11
            3.12
      - uses: actions/cache@v4
        with:
          path: |
            ~/.cache/jaxnlp
            ~/.cache/huggingface
          key: data-${{ hashFiles('experiments/data_sets/**') }}
      - name: Download the data sets
        run: |
          pip install pooch
          folder=$(python -m experiments.data_sets)
          echo "JAXNLP_DATA=$folder" >> "$GITHUB_ENV"
      - run: .ci/run
