name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: test-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          # The last one is the default. 3.8 is for the tf25 environment.
          python-version: |
            3.8
            3.11
          cache: pip
          cache-dependency-path: requirements/*.txt
      - run: .ci/run
      - run: make test-tf25

  action:
    name: The action, as a library uses it
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: python -m pip install -r requirements/tf214.txt
      - uses: ./
        with:
          targets: suites/tensorflow_recommenders_suite.py
          baseline: baselines/tf214.toml
          arguments: --check forward

  workflows:
    runs-on: ubuntu-latest
    timeout-minutes: 5
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: docker://rhysd/actionlint:1.7.12
      - run: shellcheck .ci/run .ci/nightly
