name: Test

on:
  schedule:
    - cron: "43 1 * * *"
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
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          # The last one is the default. 3.8 is for tf25, and 3.12 for keras3-jax.
          python-version: |
            3.8
            3.12
            3.11
      - run: .ci/run
      - run: make test-tf25

  # What `make test-all` runs, slow tests included, with each environment in a job of its own.
  all:
    name: ${{ matrix.environment }}
    if: github.event_name == 'schedule'
    runs-on: ubuntu-24.04
    timeout-minutes: 180
    strategy:
      fail-fast: false
      matrix:
        environment:
          [unit, tf214, tfkeras, keras3-tensorflow, keras3-jax, keras3-torch, keras37-torch, keras-hub]
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: |
            3.12
            3.11
      - run: make "test-$ENVIRONMENT"
        env:
          ENVIRONMENT: ${{ matrix.environment }}
          PIP_FIND_LINKS: ${{ vars.TORCH_CPU_WHEELS }}

  action:
    name: The action, as a library uses it
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v6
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
