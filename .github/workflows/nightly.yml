# `make nightly`, with a job for each environment's suites, and one for each library of the census.
name: Nightly

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: nightly

env:
  # Not reports/: its committed results would stand in for those of a job that failed.
  REPORTS: nightly

jobs:
  run:
    name: ${{ matrix.environment }}
    runs-on: ubuntu-24.04
    timeout-minutes: 360
    strategy:
      fail-fast: false
      matrix:
        include:
          - { environment: tf214, python: "3.11" }
          - { environment: tf25, python: "3.8" }
          - { environment: tfkeras, python: "3.11" }
          - { environment: newest, python: "3.12" }
          - { environment: keras3-tensorflow, python: "3.12" }
          - { environment: keras3-jax, python: "3.12" }
          - { environment: keras3-torch, python: "3.11" }
          - { environment: keras-hub, python: "3.12" }
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          # tox itself runs on the last one.
          python-version: |
            ${{ matrix.python }}
            3.13
      - run: make "nightly-$ENVIRONMENT"
        env:
          ENVIRONMENT: ${{ matrix.environment }}
          PIP_FIND_LINKS: ${{ vars.TORCH_CPU_WHEELS }}
      - run: make --keep-going "patches-$ENVIRONMENT" "verify-$ENVIRONMENT"
        # The results must be published even if this takes too long.
        timeout-minutes: 120
        env:
          ENVIRONMENT: ${{ matrix.environment }}
          PIP_FIND_LINKS: ${{ vars.TORCH_CPU_WHEELS }}
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: results-${{ matrix.environment }}
          path: ${{ env.REPORTS }}

  plan:
    name: List the census's jobs
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    outputs:
      jobs: ${{ steps.list.outputs.jobs }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: python -m pip install .
      - id: list
        run: |
          jobs=$(python -m census jobs)
          echo "jobs=$jobs" >>"$GITHUB_OUTPUT"

  census:
    name: ${{ matrix.library }} in ${{ matrix.environment }}
    needs: plan
    runs-on: ubuntu-24.04
    timeout-minutes: 360
    strategy:
      fail-fast: false
      matrix:
        include: ${{ fromJSON(needs.plan.outputs.jobs) }}
    env:
      ENVIRONMENT: ${{ matrix.environment }}
      LIBRARIES: ${{ matrix.library }}
      PIP_FIND_LINKS: ${{ vars.TORCH_CPU_WHEELS }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: |
            3.11
            3.12
      - run: make "census-$ENVIRONMENT"
        timeout-minutes: 230
      - run: make --keep-going "patches-$ENVIRONMENT" "verify-$ENVIRONMENT"
        timeout-minutes: 120
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: results-${{ matrix.environment }}-${{ matrix.library }}
          path: ${{ env.REPORTS }}

  # The pinned environments cannot see a release that breaks the README's installation.
  extras:
    name: pip install ".[${{ matrix.extra }}]"
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        extra: [tensorflow, tf-keras, keras3-tensorflow, keras3-jax, keras3-torch, compiler]
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: |
            3.11
            3.12
      - run: make "test-extra-$EXTRA"
        env:
          EXTRA: ${{ matrix.extra }}
          PIP_FIND_LINKS: ${{ vars.TORCH_CPU_WHEELS }}

  compiler:
    name: Steps compiled for a GPU
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: make test-compiler

  # Runs only if the repository variable GPU_RUNNER holds the label of a runner.
  gpu:
    if: vars.GPU_RUNNER != ''
    runs-on: ${{ vars.GPU_RUNNER }}
    timeout-minutes: 360
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: make nightly-tf214-gpu
      - uses: actions/upload-artifact@v7
        with:
          name: results-tf214-gpu
          path: ${{ env.REPORTS }}

  publish:
    needs: [run, census, gpu]
    if: ${{ !cancelled() }}
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      contents: write
      id-token: write
      pages: write
    environment:
      name: github-pages
      url: ${{ steps.pages.outputs.page_url }}
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - uses: actions/download-artifact@v8
        with:
          pattern: results-*
          merge-multiple: true
          path: ${{ env.REPORTS }}

      - name: Start from the last published site
        run: |
          mkdir -p "$REPORTS/site"
          published=$(git ls-remote --heads origin refs/heads/site)
          if [[ -n $published ]]; then
            git fetch --depth 1 origin site
            git archive FETCH_HEAD | tar -x -C "$REPORTS/site"
          elif [[ -d reports/site ]]; then
            cp -R reports/site/. "$REPORTS/site"
          fi
          rm -f "$REPORTS/site/index.html"

      # A regression is published first, and fails the workflow in the last step.
      - name: Merge and compare
        id: site
        continue-on-error: true
        run: make site EXTRA_ENVIRONMENTS="$GPU"
        env:
          GPU: ${{ vars.GPU_RUNNER != '' && 'tf214-gpu' || '' }}

      - name: Keep the site for tomorrow, as the only commit of its branch
        run: |
          test -f "$REPORTS/site/index.html"
          export GIT_INDEX_FILE="$RUNNER_TEMP/site-index"
          git --work-tree "$REPORTS/site" add --all
          commit=$(git -c user.name=nightly -c user.email=nightly@users.noreply.github.com \
            commit-tree "$(git write-tree)" -m "Publish the nightly matrix")
          git push --force origin "$commit:refs/heads/site"
      - uses: actions/upload-pages-artifact@v5
        with:
          path: ${{ env.REPORTS }}/site
      - id: pages
        uses: actions/deploy-pages@v5

      - name: Fail on a regression, or on an environment without results
        if: steps.site.outcome == 'failure'
        run: |
          echo "::error::A cell regressed, or an environment gave no results. See the summary."
          exit 1
